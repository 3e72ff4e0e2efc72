"""Taking a job back to the present, after a clock that was far ahead has been corrected.

What it did meanwhile stays in its log. An occurrence that comes round again goes out under the
delivery id that it had, so a receiver can tell. A one-time job that has fired stays fired.
"""

from copy import deepcopy

from agentcron.core.base.instants import DAY_MS, MINUTE_MS, SECOND_MS
from agentcron.core.delivery.deadlines import overdue_at_ms
from agentcron.core.delivery.retries import resend_wait_ms, shortest_away_wait_ms
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.pacing import Steering
from agentcron.core.jobs.runs import Run
from agentcron.core.schedules.schedule import Interval, Once
from agentcron.core.stats.setbacks import LARGE_SETBACK_MS
from agentcron.core.storage.transaction import Transaction

CLOCK_SET_BACK = "clock_set_back"
SKEW_TOLERANCE_MS = MINUTE_MS
"""A time that is no further ahead than this may be another worker's, and is not rewound."""
FAR_AHEAD_MS = LARGE_SETBACK_MS + 2 * MINUTE_MS
"""The same when no step is known of. It leaves room for a claim made before a smaller step."""


def shows_far_clock(job: Job, now_ms: int) -> bool:
    """Whether the job alone proves that a clock was far ahead. A long wait proves nothing."""
    # An edit of the jitter moves the last occurrence.
    last_ms = job.progress.last_occurrence_ms - job.spec.options.jitter_sec * SECOND_MS
    readings_ms = [_last_set_at_ms(job), last_ms * _can_repeat(job)]
    for run in job.open_runs:
        # How long a resend waits is up to us, so no edit can have made it look too long.
        is_ours = run.awaits_our_resend
        readings_ms.append(_latest_mark_ms(job, run) if is_ours else _latest_reading_ms(run))
    return max(readings_ms) > now_ms + FAR_AHEAD_MS


def rewind(tx: Transaction, job: Job) -> bool:
    """Undo the job's times that are ahead, and say whether that changed it.

    Only for a clock that is known to have been set back, since it takes long waits for its marks.
    """
    future_ms = tx.now_ms + SKEW_TOLERANCE_MS
    can_repeat = _can_repeat(job)
    marks_ms = [_last_set_at_ms(job), job.progress.last_occurrence_ms * can_repeat]
    runs = [run for run in job.open_runs if _latest_mark_ms(job, run) > future_ms]
    if max(marks_ms + job.progress.budget_spent_at_ms) <= future_ms and not runs:
        return False
    before = deepcopy(job)
    job.updated_at_ms = min(job.updated_at_ms, tx.now_ms)
    job.progress.armed_at_ms = min(job.progress.armed_at_ms, tx.now_ms)
    job.progress.held_until_ms = 0
    job.target.attended_at_ms = min(job.target.attended_at_ms, tx.now_ms)
    job.progress.budget_spent_at_ms = [
        min(at_ms, tx.now_ms) for at_ms in job.progress.budget_spent_at_ms
    ]
    if can_repeat:
        _rewind_timetable(tx, job, future_ms)
    for run in runs:
        _rewind_attempt(tx, job, run)
        if can_repeat and run.scheduled_at_ms > future_ms:
            lifecycle.overtake(tx, job, run, "cancelled", CLOCK_SET_BACK)
    return job != before  # A timer that went off too soon keeps its true time, which is ahead.


def _can_repeat(job: Job) -> bool:
    return job.spec.is_loop or not isinstance(job.spec.schedule, Once)


def _last_set_at_ms(job: Job) -> int:
    schedule = job.spec.schedule
    anchor_ms = schedule.anchor_ms if isinstance(schedule, Interval) else 0
    return max(job.updated_at_ms, job.progress.armed_at_ms, anchor_ms)


def _latest_reading_ms(run: Run) -> int:
    return max([run.scheduled_at_ms, *(attempt.sent_at_ms or 0 for attempt in run.attempts)])


def _latest_mark_ms(job: Job, run: Run) -> int:
    """The latest time that the run suggests a clock to have reached."""
    # Quiet hours, and the turns that resent runs take, can be longer than any backoff.
    if run.is_waiting and run.attempts_made and not (job.spec.options.quiet or run.is_requested):
        return max(_latest_reading_ms(run), run.attempts[-1].due_at_ms - _longest_wait_ms(job, run))
    return _latest_reading_ms(run)


def _longest_wait_ms(job: Job, run: Run) -> int:
    if run.awaits_our_resend:
        return resend_wait_ms(run.count("lost"))
    return max(job.spec.settings.retry_max_backoff_sec * SECOND_MS, shortest_away_wait_ms(DAY_MS))


def _rewind_timetable(tx: Transaction, job: Job, future_ms: int) -> None:
    last_ms = job.progress.last_occurrence_ms
    if last_ms > future_ms:
        job.progress.last_occurrence_ms = tx.now_ms
    if isinstance(job.spec.schedule, Interval) and job.spec.schedule.anchor_ms > future_ms:
        job.spec.schedule = job.spec.schedule.started_at(tx.now_ms - tx.now_ms % SECOND_MS)
    state = job.progress.steering
    if state and state.at_ms and state.at_ms > last_ms:
        state.at_ms = min(state.at_ms, tx.now_ms + (state.pace_ms or state.at_ms))
        state.at_ms = job.spec.options.earliest_ms(state.at_ms)
    elif last_ms > future_ms and job.spec.is_loop:
        # Its latest time is used up, and must not come round again.
        job.progress.steering = state or Steering()
        job.progress.steering.at_ms = tx.now_ms
    elif last_ms > future_ms and state:
        state.at_ms = None
    if job.progress.next_run_at_ms is not None and job.progress.next_run_at_ms > tx.now_ms:
        lifecycle.advance(tx, job, tx.now_ms)


def _rewind_attempt(tx: Transaction, job: Job, run: Run) -> None:
    attempt = run.attempts[-1]
    if attempt.poll:
        attempt.poll.close()  # If one is under way, to ask again costs nothing.
        attempt.poll.due_at_ms = tx.now_ms
        attempt.sent_at_ms = min(attempt.sent_at_ms or tx.now_ms, tx.now_ms)
    elif attempt.sent_at_ms is None or attempt.overdue_at_ms is None:
        attempt.due_at_ms = max(run.scheduled_at_ms, min(attempt.due_at_ms, tx.now_ms))
        if run.check and run.is_checking:
            run.check.due_at_ms = attempt.due_at_ms
    elif attempt.accepted:
        attempt.overdue_at_ms -= max(0, attempt.sent_at_ms - tx.now_ms)
        attempt.sent_at_ms = min(attempt.sent_at_ms, tx.now_ms)
    else:
        lost_at_ms = overdue_at_ms(tx.now_ms, job.spec.settings.timeout_ms)
        attempt.overdue_at_ms = min(attempt.overdue_at_ms, lost_at_ms)
