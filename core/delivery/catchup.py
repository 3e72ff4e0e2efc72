"""The two rules for occurrences that are overdue: which of them fire, and which are missed."""

from agentcron.core.base.instants import MINUTE_MS, SECOND_MS
from agentcron.core.delivery.dispatch import dispatch
from agentcron.core.delivery.interfaces import Objection, Uptime
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.causes import OUTSIDE_WINDOW, PERIODS_SKIPPED, SKIPPED_BY_POLICY
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.lifecycle import unrecorded
from agentcron.core.jobs.runs import RunKind
from agentcron.core.schedules.schedule import Stretch
from agentcron.core.storage.transaction import Transaction

ORDINARY_LATENESS_MS = MINUTE_MS


def by_policy(tx: Transaction, job: Job, uptime: Uptime, objection: Objection | None) -> None:
    """Follow the job's `catchup_policy` and `catchup_window_sec`."""
    progress, settings = job.progress, job.spec.settings
    first_ms, due_ms = progress.next_run_at_ms, job.next_dispatch_at_ms
    if first_ms is None or due_ms is None or due_ms > tx.now_ms:
        return

    def miss(until_ms: int, cause: str) -> None:
        if _log_late(tx, job, uptime, unrecorded(job, until_ms=until_ms), cause):
            lifecycle.advance(tx, job, until_ms)

    def fire(at_ms: int, kind: RunKind, missed_count: int) -> None:
        dispatch(tx, job, objection, at_ms, kind, missed_count)
        if job.status == "active":
            lifecycle.advance(tx, job, at_ms)

    newest_ms = unrecorded(job, until_ms=tx.now_ms).last_ms or first_ms
    is_ordinary = (
        tx.now_ms - newest_ms < ORDINARY_LATENESS_MS
        or newest_ms >= uptime.ticking_since_ms
        or newest_ms <= progress.armed_at_ms
    )
    late_until_ms = newest_ms - 1 if is_ordinary else newest_ms
    if settings.catchup_policy == "skip":
        miss(late_until_ms, SKIPPED_BY_POLICY)
    else:
        window_start_ms = tx.now_ms - settings.catchup_window_sec * SECOND_MS
        held_by_receiver = progress.backlogged and first_ms >= uptime.ticking_since_ms
        cause = "behind_backlog" if held_by_receiver else OUTSIDE_WINDOW
        miss(min(late_until_ms, window_start_ms - 1), cause)

    progress.backlogged = False
    oldest_ms = progress.next_run_at_ms
    if oldest_ms is None or oldest_ms > newest_ms:
        return
    if held_until_ms := job.spec.options.held_until_ms(oldest_ms, tx.now_ms):
        progress.held_until_ms = held_until_ms
    elif oldest_ms > late_until_ms:
        fire(newest_ms, "scheduled", 0)
    elif settings.catchup_policy == "run_once":
        fire(newest_ms, "catchup", unrecorded(job, until_ms=newest_ms).size)
    elif any(run.kind == "catchup" for run in job.open_runs):
        progress.backlogged = True
    else:
        fire(oldest_ms, "catchup", 1)
        progress.backlogged = job.status == "active" and oldest_ms < newest_ms


def oldest_once(tx: Transaction, job: Job, uptime: Uptime, objection: Objection | None) -> None:
    """Fire the oldest however late it is, miss the rest, and start an interval again from now."""
    at_ms = job.progress.next_run_at_ms
    if at_ms is None or at_ms > tx.now_ms:
        return
    if dispatch(tx, job, objection, at_ms) and job.named:
        job.named.last_fired_at_ms = tx.now_ms
    _log_late(tx, job, uptime, job.timing.stretch(at_ms, tx.now_ms), PERIODS_SKIPPED)
    job.spec.schedule = job.schedule_after_firing(tx.now_ms)
    if job.named:
        job.mark_revised(tx.now_ms)
    lifecycle.advance(tx, job, tx.now_ms)


def _log_late(tx: Transaction, job: Job, uptime: Uptime, points: Stretch, cause: str) -> bool:
    """Log the points as missed, and say whether there were any."""
    run = lifecycle.log_missed(tx, job, points, cause)
    if run:
        due_ms = job.progress.next_run_at_ms or run.scheduled_at_ms
        run.missed_in_host_pause = uptime.was_paused(due_ms, tx.now_ms)
    return run is not None
