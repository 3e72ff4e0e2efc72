"""The jobs workload, while every clock goes hours ahead for a short time and is then corrected."""

from tests.simulation.checks import attempts, tallies, writes
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.simulation import LAST_SETBACK_MS
from tests.simulation.workloads.jobs import JobsWorkload

AHEAD_BY_MS = 8 * 3_600_000
REPAIRED_WITHIN_MS = 40_000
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


class SetbacksWorkload(JobsWorkload):
    """The workers must make the repair unaided, however they crash or stall around the step."""

    def start(self):
        super().start()
        self._sim.after(self._random.randrange(200_000), self._go_ahead)

    def _go_ahead(self):
        sim = self._sim
        sim.faults.move_all_clocks(AHEAD_BY_MS)
        sim.after(self._random.choice((5000, 60_000, 100_000)), self._correct)

    def _correct(self):
        sim = self._sim
        sim.faults.move_all_clocks(-AHEAD_BY_MS)
        calm_in_ms = max(0, sim.faults.end_ms - sim.now_ms) + LONGEST_DOWNTIME_MS
        sim.after(calm_in_ms, self._let_a_worker_patrol)

    def _let_a_worker_patrol(self):
        """An idle simulated worker skips its polls, and with them its chores."""
        sim = self._sim
        sim.workers[0].polls_until_ms = sim.now_ms + REPAIRED_WITHIN_MS
        sim.after(REPAIRED_WITHIN_MS, lambda: None)  # The seed goes on while a timer is set.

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
