"""What becomes of the occurrences that are due: each is dispatched, merged or logged as missed."""

from agentcron.core.base.instants import MINUTE_MS, SECOND_MS
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.lifecycle import unrecorded
from agentcron.core.jobs.runs import RunKind
from agentcron.core.schedules.schedule import Stretch
from agentcron.core.stats.heartbeat import overlaps_pause
from agentcron.core.stats.tallies import OUTSIDE_WINDOW, SKIPPED_BY_POLICY
from agentcron.core.storage.transaction import Transaction
from agentcron.core.worker.pulse import Pulse

ORDINARY_LATENESS_MS = MINUTE_MS


def dispatch_due(tx: Transaction, job: Job, pulse: Pulse) -> None:
    first_ms = job.next_dispatch_at_ms
    if first_ms is None or first_ms > tx.now_ms:
        return
    newest_ms = unrecorded(job, until_ms=tx.now_ms).last_ms or first_ms
    ordinary = (
        tx.now_ms - newest_ms < ORDINARY_LATENESS_MS
        or newest_ms >= pulse.ticking_since_ms
        or newest_ms <= job.armed_at_ms
    )
    late_until_ms = newest_ms - 1 if ordinary else newest_ms

    policy = job.settings.catchup_policy
    if policy == "skip":
        _miss(tx, job, pulse, late_until_ms, SKIPPED_BY_POLICY)
    else:
        window_start_ms = tx.now_ms - job.settings.catchup_window_sec * SECOND_MS
        held_by_receiver = job.backlogged and first_ms >= pulse.ticking_since_ms
        cause = "behind_backlog" if held_by_receiver else OUTSIDE_WINDOW
        _miss(tx, job, pulse, min(late_until_ms, window_start_ms - 1), cause)

    job.backlogged = False
    oldest_ms = job.next_run_at_ms
    if oldest_ms is None or oldest_ms > newest_ms:
        return
    if oldest_ms > late_until_ms:
        _dispatch(tx, job, newest_ms, "scheduled")
    elif policy == "run_once":
        _dispatch(tx, job, newest_ms, "catchup", unrecorded(job, until_ms=newest_ms).size)
    elif any(run.kind == "catchup" for run in job.open_runs):
        job.backlogged = True
    else:
        _dispatch(tx, job, oldest_ms, "catchup", missed_count=1)
        job.backlogged = job.status == "active" and oldest_ms < newest_ms


def withholding_cause(tx: Transaction, job: Job) -> str | None:
    """Why the job's own options rule this occurrence out, if they do."""
    options = job.options
    # No later occurrence would stand in for a timer's only one.
    is_long_work = job.inbox or options.completion_timeout_sec
    usual = "skip" if is_long_work and not job.fires_once else "allow"
    if (options.overlap or usual) == "skip" and any(
        run.is_long_work or run.is_in_flight for run in job.open_runs
    ):
        return "overlap"
    return "max_runs_per_day" if job.budget_wait_ms(tx.now_ms) else None


def supersede_earlier(tx: Transaction, job: Job) -> None:
    for earlier in job.open_runs:
        in_backlog = earlier.kind == "catchup" and job.settings.catchup_policy == "run_all"
        # These are work of their own, which no later occurrence stands in for.
        stands_alone = earlier.is_initial or earlier.is_requested or earlier.is_long_work
        if earlier.status == "pending" and not (in_backlog or stands_alone or earlier.is_checking):
            lifecycle.overtake(tx, job, earlier, "superseded", "next_occurrence_dispatched")


def log_late(tx: Transaction, job: Job, pulse: Pulse, points: Stretch, cause: str) -> bool:
    run = lifecycle.log_missed(tx, job, points, cause)
    if run:
        due_ms = job.next_run_at_ms or run.scheduled_at_ms
        run.missed_in_host_pause = overlaps_pause(pulse.pauses, due_ms, tx.now_ms)
    return run is not None


def _miss(tx: Transaction, job: Job, pulse: Pulse, until_ms: int, cause: str) -> None:
    if log_late(tx, job, pulse, unrecorded(job, until_ms=until_ms), cause):
        lifecycle.advance(tx, job, until_ms)


def _dispatch(tx: Transaction, job: Job, at_ms: int, kind: RunKind, missed_count: int = 0) -> None:
    if cause := withholding_cause(tx, job):
        lifecycle.log_missed(tx, job, Stretch(missed_count or 1, at_ms), cause)
        lifecycle.advance(tx, job, at_ms)
        return
    supersede_earlier(tx, job)
    # The run just superseded may have been the failure that disables the job.
    if job.status == "active":
        lifecycle.open_run(tx, job, at_ms, kind, missed_count)
        lifecycle.advance(tx, job, at_ms)
