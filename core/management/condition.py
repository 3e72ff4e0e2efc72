"""How a job is doing, and when it will really run. Everything that reports on a job asks here.

A job's status says what its owner asked for. Its condition says whether that is happening.
"""

from typing import Literal, NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.interfaces import Halt, source_of
from agentcron.core.delivery.preconditions import first_objection
from agentcron.core.jobs.causes import CHECK_FAILED_PREFIX, NO_COMMAND_WORKER
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.pacing import budget_wait_ms, spend_budget
from agentcron.core.jobs.trouble import trouble_of, trouble_shown_until_ms
from agentcron.core.schedules.schedule import Once
from agentcron.core.stats.health import lacks_command_worker
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import NOT_GRANTED, REMOVED, find_target
from agentcron.core.targets.spending import Hold, hold_on

NEXT_RUNS = 3

State = Literal[
    "fine",
    "retrying",
    "failing",
    "missed",
    "unattended",
    "held",
    "paused",
    "finished",
    "unverified",
]


class Condition(NamedTuple):
    state: State
    cause: str | None = None
    """A code, as in the run log."""
    since_ms: int | None = None
    next_runs_ms: tuple[int, ...] = ()
    """Occurrences that its limits will let through."""
    retry_at_ms: int | None = None
    needs_attention: bool = False
    """Something has gone wrong, and it is not old news."""
    room_at_ms: int | None = None
    """While a cap is spent: when it has room again."""


def condition_of(tx: Transaction, job: Job) -> Condition:
    hold = hold_on(tx, job) if job.status != "deleted" else None
    condition = _condition(tx, job, hold)
    return condition._replace(room_at_ms=hold.room_at_ms) if hold else condition


def _condition(tx: Transaction, job: Job, hold: Hold | None) -> Condition:
    stop = _stop(tx, job)
    if stop and (job.status == "deleted" or stop.state == "unverified"):
        return stop
    coming_ms = () if stop else _next_runs_ms(job, hold.room_at_ms if hold else 0)
    if not stop and (obstacle := obstacle_to(tx, job)):
        return Condition(
            "failing", obstacle, job.failures.since_ms, coming_ms, needs_attention=True
        )
    trouble, next_ms = trouble_of(job), job.progress.next_run_at_ms
    if hold and not stop and (trouble is None or trouble.state == "retrying"):
        is_waiting = any(run.is_waiting and not run.is_checking for run in job.open_runs)
        if is_waiting or (next_ms is not None and next_ms < hold.room_at_ms):
            return Condition("held", hold.cause, None, coming_ms)
    # A stopped agent's retries wait, and nobody can take from its inbox.
    if stop and job.is_suspended and trouble and trouble.state in ("retrying", "unattended"):
        return stop
    if trouble and not (stop and stop.state == "held"):
        retries_ms = [r.wake_at_ms for r in job.unheld_runs if r.is_retrying and r.is_waiting]
        until_ms = trouble_shown_until_ms(job)
        is_news = until_ms is None or tx.now_ms < until_ms
        return Condition(*trouble, coming_ms, min(retries_ms, default=None), is_news)
    if stop:
        return stop
    if job.progress.next_run_at_ms is not None and job.budget_wait_ms(
        max(job.progress.next_run_at_ms, tx.now_ms)
    ):
        return Condition("held", "max_runs_per_day", None, coming_ms)
    if job.progress.held_until_ms > tx.now_ms:
        return Condition("held", "quiet_hours", None, coming_ms)
    return Condition("fine", next_runs_ms=coming_ms)


def _stop(tx: Transaction, job: Job) -> Condition | None:
    """Why no occurrence is coming, if none is."""
    if job.status == "pending_verification" or job.access.claim_by_ms is not None:
        return Condition("unverified")
    if job.status in ("paused", "disabled"):
        return Condition("paused", job.status_reason)
    if job.status == "deleted":
        return Condition("finished", job.status_reason or "schedule_deleted")
    if job.named and not job.named.enabled and not job.progress.runs:
        is_spent = isinstance(job.spec.schedule, Once) and not job.is_unfinished
        cause = "stopped_by_reply" if job.is_stopped_by_reply else "schedule_disabled"
        return (
            Condition("finished", "schedule_finished") if is_spent else Condition("paused", cause)
        )
    if isinstance(objection := first_objection(tx, job), Halt):
        return Condition("held", objection.cause)
    if job.is_suspended:
        return Condition("paused", "agent_deactivated")
    if job.progress.next_run_at_ms is None and not job.progress.runs:
        return Condition("finished", job.status_reason or "schedule_finished")
    return None


def obstacle_to(tx: Transaction, job: Job) -> str | None:
    """The code with which its next run is sure to fail, or for which it cannot begin."""
    return _target_obstacle(tx, job) or _watch_obstacle(tx, job) or _worker_obstacle(tx, job)


def _worker_obstacle(tx: Transaction, job: Job) -> str | None:
    names = filter(None, (job.target.name, job.watch.target if job.watch else None))
    has_command = any((it := find_target(tx, name)) and it.kind == "command" for name in names)
    return NO_COMMAND_WORKER if has_command and lacks_command_worker(tx) else None


def _target_obstacle(tx: Transaction, job: Job) -> str | None:
    """What its next run would fail with, if its declared target is gone or no longer granted."""
    if job.target.name is None:
        return None
    if target := find_target(tx, job.target.name):
        return None if target.is_granted_to(job.access.member_id) else NOT_GRANTED
    return REMOVED


def _watch_obstacle(tx: Transaction, job: Job) -> str | None:
    """What its next check would fail with, before any request."""
    try:
        if job.watch:
            source_of(tx, job.watch).require_usable(tx, job, job.watch)
    except Refusal as refusal:
        return CHECK_FAILED_PREFIX + refusal.code
    return None


def _next_runs_ms(job: Job, room_at_ms: int) -> tuple[int, ...]:
    most, per_day = job.spec.settings.max_runs, job.spec.options.max_runs_per_day
    count = min(NEXT_RUNS, most - job.progress.run_count) if most else NEXT_RUNS
    spent_at_ms, at_ms = [*job.progress.budget_spent_at_ms], job.progress.next_due_at_ms
    if at_ms is not None and at_ms < room_at_ms:
        at_ms = room_at_ms if job.spec.fires_once else job.timing.next_after(room_at_ms - 1)
    coming_ms: list[int] = []
    while at_ms is not None and len(coming_ms) < count:
        if not (wait_ms := budget_wait_ms(spent_at_ms, per_day, at_ms)):
            coming_ms.append(at_ms)
            spend_budget(spent_at_ms, per_day, at_ms)
        timing = job.timing_of(job.schedule_after_firing(at_ms))
        at_ms = timing.next_after(at_ms + max(0, wait_ms - 1))
    return tuple(coming_ms)
