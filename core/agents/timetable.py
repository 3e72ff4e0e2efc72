"""When an agent's job is next due. It has a next occurrence only while it may fire."""

from agentcron.core.agents.agent import Agent
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.transaction import Transaction


def desired_next_ms(job: Job, now_ms: int) -> int | None:
    """When it would fire next if its agent were running. A timer keeps its target, however old."""
    if not job.is_enabled:
        return None
    if job.next_run_at_ms is not None:
        return job.next_run_at_ms
    from_ms = 0 if isinstance(job.schedule, Once) else now_ms
    return job.timing.next_after(max(from_ms, job.last_occurrence_ms))


def arm(tx: Transaction, agent: Agent, job: Job) -> None:
    assert job.owner
    job.owner.suspended = not agent.configuration.is_running
    if job.next_run_at_ms is None:
        job.armed_at_ms = tx.now_ms
    job.next_run_at_ms = None if job.owner.suspended else desired_next_ms(job, tx.now_ms)


def disarm(tx: Transaction, job: Job, cause: str) -> None:
    """An occurrence that was due and is now not to fire is logged as missed."""
    lifecycle.miss_what_is_due(tx, job, cause)
    job.next_run_at_ms = None


def suspend(tx: Transaction, job: Job, cause: str, *, cancel_runs: bool) -> None:
    """The whole agent stops. Its timers stay owed, and its retries wait."""
    lifecycle.disarm(tx, job, cause)
    if job.owner:
        job.owner.initial_requested_at_ms, job.owner.suspended = None, True
    job.edit_count += 1
    for run in job.open_runs if cancel_runs else ():
        lifecycle.overtake(tx, job, run, "cancelled", cause)


def fence(tx: Transaction, job: Job) -> None:
    """Void every ETag and plan from before, and make sure that nothing overdue fires."""
    job.next_run_at_ms = None
    if job.named and job.status != "deleted":
        job.mark_revised(tx.now_ms)
        if isinstance(job.schedule, Once) and job.timing.next_after(tx.now_ms) is None:
            job.named.enabled = False
