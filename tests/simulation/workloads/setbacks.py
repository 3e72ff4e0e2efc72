"""The jobs workload, while every clock goes hours ahead for a short time and is then corrected."""

import json
from functools import partial

from agentcron.core.maintenance.synchronizing import sync_schedules
from tests.simulation.checks import attempts, tallies, writes
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.history import Call, Write
from tests.simulation.simulation import LAST_SETBACK_MS
from tests.simulation.workloads.jobs import JobsWorkload

AHEAD_BY_MS = 8 * 3_600_000
REPAIRED_WITHIN_MS = 30_000
LONGEST_DOWNTIME_MS = 200_000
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


def _was_put_ahead(events, since_index, ahead_ms):
    """Whether one of the later events moved a job's next run or wake to a time that is ahead."""
    were_ahead = {}
    for index, event in enumerate(events):
        for record in event.change.put if isinstance(event, Write) else ():
            if record.key[0] == "jobs":
                next_ms = json.loads(record.body)["progress"].get("next_run_at_ms", 0)
                is_ahead = max(next_ms, record.wake_at_ms or 0) > ahead_ms
                if index >= since_index and is_ahead and not were_ahead.get(record.key):
                    return True
                were_ahead[record.key] = is_ahead
    return False


class SetbacksWorkload(JobsWorkload):
    """The workers must make the repair, however they crash or stall around the step.

    The operator runs `sync-schedules` only for a write that no heartbeat bears witness to: no
    worker beat while the clocks were ahead, or the write was held up, and landed after the step.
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
        ahead_ms = sim.now_ms + AHEAD_BY_MS // 2
        beats = sim.store.scan("heartbeat", limit=1)
        was_seen = any(json.loads(record.body)["at_ms"] > ahead_ms for record in beats)
        sim.faults.move_all_clocks(-AHEAD_BY_MS)
        calm_in_ms = max(0, sim.faults.end_ms - sim.now_ms) + LONGEST_DOWNTIME_MS
        look = partial(self._look, ahead_ms, len(sim.history.events) if was_seen else 0)
        sim.after(calm_in_ms + REPAIRED_WITHIN_MS, look)

    def _look(self, ahead_ms, witnessed_events):
        if not _was_put_ahead(self._sim.history.events, witnessed_events, ahead_ms):
            self._sim.totals["setbacks_left_to_the_workers"] += 1
        else:
            self._sim.totals["setbacks_landed_late" if witnessed_events else "setbacks_unseen"] += 1
            self._synchronize()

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
