"""The jobs workload, while every clock goes hours ahead for a short time and is then corrected."""

from functools import partial

from agentcron.core.maintenance.synchronizing import sync_schedules
from tests.simulation.checks import attempts, tallies, writes
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.faults import STALLS_MS
from tests.simulation.history import Call, Write
from tests.simulation.simulation import LAST_SETBACK_MS
from tests.simulation.workloads.jobs import JobsWorkload

AHEAD_BY_MS = 8 * 3_600_000
REPAIRED_WITHIN_MS = 15_000
LONGEST_PERIOD_MS = 5 * 60_000


def schedules_go_on_from_the_corrected_time(sim, story):
    job = story.revisions[-1].job
    wait_ms = job["progress"].get("next_run_at_ms", 0) - sim.wall_ms
    if job["spec"]["schedule"]["kind"] != "once" and wait_ms > LONGEST_PERIOD_MS + LAST_SETBACK_MS:
        yield f"it waits {wait_ms} ms for its next occurrence"


def a_timer_that_fired_stays_fired(_sim, story):
    if story.revisions[0].job["spec"]["schedule"]["kind"] == "once" and len(story.runs) > 1:
        yield f"it was recorded {len(story.runs)} times"


CHECKS_OF_EACH_JOB = (
    schedules_go_on_from_the_corrected_time,
    a_timer_that_fired_stays_fired,
    attempts.one_delivery_id_per_occurrence,
    attempts.ids_follow_from_the_occurrence,
    attempts.never_early,
    attempts.committed_before_sent,
    attempts.finishing_records_what_was_sent,
    writes.acknowledged_writes_survive,
    writes.nothing_is_dispatched_once_stopped,
    tallies.job_tallies_equal_the_log,
)


class SetbacksWorkload(JobsWorkload):
    """The workers must make the repair, if one saw the step and all were left to act on it.

    Otherwise they may never learn of it, and the operator runs `sync-schedules`.
    """

    def start(self):
        super().start()
        self._sim.after(self._random.randrange(200_000), self._go_ahead)

    def _go_ahead(self):
        sim = self._sim
        sim.faults.move_all_clocks(AHEAD_BY_MS)
        sim.after(self._random.choice((5000, 60_000, 100_000)), self._correct)

    def _correct(self):
        sim = self._sim
        at_rest = not any(process.is_running for process in sim.processes)
        ahead_ms = sim.now_ms + AHEAD_BY_MS // 2
        witnesses = [w for w in sim.workers if w.engine and w.ticked_at_ms > ahead_ms]
        sim.faults.move_all_clocks(-AHEAD_BY_MS)
        engines = [(worker, worker.engine) for worker in witnesses if at_rest]
        sim.after(REPAIRED_WITHIN_MS, partial(self._look, engines, len(sim.history.events)))

    def _look(self, engines, events_before):
        sim = self._sim
        ahead_ms = sim.now_ms + AHEAD_BY_MS // 2
        writes_since = (e for e in sim.history.events[events_before:] if isinstance(e, Write))
        has_landed_late = any(write.latest_clock_ms > ahead_ms for write in writes_since)
        is_done = any(w.engine is engine and not w.is_running for w, engine in engines)
        if is_done and not (has_landed_late or any(w.store.is_failing for w, _ in engines)):
            sim.totals["setbacks_left_to_the_workers"] += 1
        else:
            sim.after(max(0, sim.faults.end_ms - sim.now_ms) + max(STALLS_MS), self._synchronize)

    def _synchronize(self):
        if self._sim.operate(Call("sync_schedules", {"settings": {}}), sync_schedules) is None:
            self._sim.after(5000, self._synchronize)

    def _may_wait(self, job, run):
        """A timer that went off too soon, and did not get through, waits for its true time."""
        is_waiting = "token" not in run["attempts"][-1]
        is_timer = job["spec"]["schedule"]["kind"] == "once"
        return is_timer and is_waiting and run["scheduled_at_ms"] > self._sim.wall_ms

    def check(self):
        sim, stories = self._sim, job_stories(self._sim.history)
        sim.totals["runs_cancelled_by_a_setback"] += sum(
            run["final_reason"] == "clock_set_back" for s in stories for run in s.runs.values()
        )
        return judge(sim, stories, CHECKS_OF_EACH_JOB, ())
