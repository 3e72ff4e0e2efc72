"""Giving a job that already exists another schedule, or other options."""

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Options
from agentcron.core.management import run_log
from agentcron.core.schedules.schedule import Interval, Once, Schedule, same_timing
from agentcron.core.storage.transaction import Transaction


def reschedule(
    tx: Transaction, job: Job, schedule: Schedule, options: Options, *, afresh: bool = False
) -> None:
    """Give the job this schedule and these options.

    The same timing keeps its place, unless `afresh` is set. A new one starts from now, and what the
    old one still owed is logged as missed. New bounds do that too, but spare a timer within them.
    """
    spec, progress = job.spec, job.progress
    is_retimed = not same_timing(spec.schedule, schedule)
    is_new = afresh or is_retimed
    # A timetable that is only started again still owes the run that a reply chose.
    is_chosen_run_ahead = (job.chosen_at_ms or 0) > tx.now_ms and not isinstance(schedule, Once)
    is_moved = is_new or options.bounds != spec.options.bounds
    has_new_options = options != spec.options
    if is_moved:
        keeps_timer = not is_new and _is_first_time_within(job, options)
        lifecycle.disarm(tx, job, "schedule_changed", keeps_timer=keeps_timer)
    if progress.steering and (is_retimed or (afresh and not is_chosen_run_ahead)):
        progress.steering.at_ms = progress.steering.pace_ms = None
    if not is_new and isinstance(spec.schedule, Interval):
        schedule = schedule.started_at(spec.schedule.anchor_ms)
    spec.schedule = schedule
    _set_options(tx, job, options)
    if is_moved and job.status == "completed":
        lifecycle.activate(tx, job)
    elif is_moved or has_new_options:  # A loop may have just stopped being steerable.
        lifecycle.arm(tx, job)


def _is_first_time_within(job: Job, options: Options) -> bool:
    """Whether it is a timer that has yet to fire, and still would under these options."""
    if job.progress.last_occurrence_ms or not isinstance(job.spec.schedule, Once):
        return False
    return replace(job, spec=replace(job.spec, options=options)).timing.next_after(0) is not None


def _set_options(tx: Transaction, job: Job, options: Options) -> None:
    _backfill_budget(tx, job, options)
    _follow_bounds(tx, job, options)
    if options.max_runs_per_day is None:
        job.progress.budget_spent_at_ms = []
    if job.progress.steering and not options.steerable:
        job.progress.steering.pace_ms = None
    job.spec.options = options


def _follow_bounds(tx: Transaction, job: Job, options: Options) -> None:
    last_ms, state = job.progress.last_occurrence_ms, job.progress.steering
    if state and state.at_ms and state.at_ms > last_ms:
        state.at_ms = options.earliest_ms(state.at_ms)
    elif last_ms and not (state and state.at_ms == last_ms):
        # The timetable's last point moves with the jitter, so that it cannot fire again.
        old_ms, new_ms = (
            it.offset_ms(job.id, job.spec.schedule) for it in (job.spec.options, options)
        )
        moved_ms = last_ms + new_ms - old_ms
        if moved_ms != last_ms:
            # Never back past a recorded one, which is ahead of us if our clock is behind.
            ahead = run_log.newest_first(tx, job, since_ms=tx.now_ms)
            recorded_ms = max((run.scheduled_at_ms for run in ahead), default=tx.now_ms)
            job.progress.last_occurrence_ms = max(moved_ms, min(last_ms, recorded_ms))


def _backfill_budget(tx: Transaction, job: Job, options: Options) -> None:
    """Count toward a new budget the runs of the last 24 hours."""
    if (
        options.max_runs_per_day
        and not job.spec.options.max_runs_per_day
        and job.progress.run_count
    ):
        recent = run_log.newest_first(tx, job, since_ms=tx.now_ms - DAY_MS)
        job.progress.budget_spent_at_ms = sorted(
            run.scheduled_at_ms for run in recent if run.number
        )
