"""Giving a job that already exists another schedule, or other options."""

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.lifecycle import activate, advance, miss_what_is_due
from agentcron.core.jobs.options import Options
from agentcron.core.management import run_log
from agentcron.core.schedules.schedule import Interval, Schedule, same_timing
from agentcron.core.storage.transaction import Transaction


def reschedule(tx: Transaction, job: Job, schedule: Schedule, options: Options) -> None:
    """The same timing keeps its place. A new one logs what the old one still owed as missed."""
    is_same = same_timing(job.schedule, schedule)
    is_retimed = not is_same or options.bounds != job.options.bounds
    if is_retimed:
        miss_what_is_due(tx, job, "schedule_changed")
    if not is_same:
        job.steering = job.steering and replace(job.steering, at_ms=None, pace_ms=None)
    if not (is_same and isinstance(schedule, Interval)):
        job.schedule = schedule
    set_options(tx, job, options)
    if is_retimed and job.status in ("active", "completed"):
        activate(tx, job)
    elif job.status == "active" and job.next_run_at_ms is None:
        advance(tx, job, tx.now_ms)  # A loop may have just stopped being steerable.


def set_options(tx: Transaction, job: Job, options: Options) -> None:
    _backfill_budget(tx, job, options)
    _follow_bounds(tx, job, options)
    if options.max_runs_per_day is None:
        job.budget_spent_at_ms = []
    if job.steering and not options.steerable:
        job.steering.pace_ms = None
    job.options = options


def _follow_bounds(tx: Transaction, job: Job, options: Options) -> None:
    last_ms, state = job.last_occurrence_ms, job.steering
    if state and state.at_ms and state.at_ms > last_ms:
        state.at_ms = max(state.at_ms, options.starts_at_ms or 0)
    elif last_ms and not (state and state.at_ms == last_ms):
        # The timetable's last point moves with the jitter, so that it cannot fire again.
        moved_ms = last_ms + options.offset_ms(job.id) - job.options.offset_ms(job.id)
        if moved_ms != last_ms:
            # Never back past a recorded one, which is ahead of us if our clock is behind.
            ahead = run_log.newest_first(tx, job, since_ms=tx.now_ms)
            recorded_ms = max((run.scheduled_at_ms for run in ahead), default=tx.now_ms)
            job.last_occurrence_ms = max(moved_ms, min(last_ms, recorded_ms))


def _backfill_budget(tx: Transaction, job: Job, options: Options) -> None:
    """A new budget counts the runs of the day that is already under way."""
    if options.max_runs_per_day and not job.options.max_runs_per_day and job.run_count:
        recent = run_log.newest_first(tx, job, since_ms=tx.now_ms - DAY_MS)
        job.budget_spent_at_ms = sorted(run.scheduled_at_ms for run in recent if run.number)
