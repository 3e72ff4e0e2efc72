"""How a job is doing, and when it will really run. Everything that reports on a job asks here.

A job's status says what its owner asked for. Its condition says whether that is happening.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from agentcron.core.access.authority import ORGANIZATIONS
from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.integrations.calls import usable_call
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.pacing import budget_wait_ms, spend_budget
from agentcron.core.jobs.trouble import trouble_of, trouble_shown_until_ms
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.changes import FAILURE_PREFIX
from agentcron.core.watches.last_told import watch_of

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


def condition_of(tx: Transaction, job: Job) -> Condition:
    agent = next(iter(tx.peek(AGENTS, [job.owner.agent_id])), None) if job.owner else None
    stop = _stop(tx, job, agent)
    if stop and (job.status == "deleted" or stop.state == "unverified"):
        return stop
    coming_ms = () if stop else _next_runs_ms(job)
    if not stop and agent and (obstacle := _watch_obstacle(tx, job, agent)):
        return Condition("failing", obstacle, job.failing_since_ms, coming_ms, needs_attention=True)
    trouble = trouble_of(job)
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
    if job.next_run_at_ms is not None and job.budget_wait_ms(max(job.next_run_at_ms, tx.now_ms)):
        return Condition("held", "max_runs_per_day", None, coming_ms)
    return Condition("fine", next_runs_ms=coming_ms)


def conditions_of(tx: Transaction, jobs: Iterable[Job]) -> dict[str, Condition]:
    jobs = list(jobs)
    tx.prefetch(AGENTS.key(job.owner.agent_id) for job in jobs if job.owner)
    return {job.id: condition_of(tx, job) for job in jobs}


def _stop(tx: Transaction, job: Job, agent: Agent | None) -> Condition | None:
    """Why no occurrence is coming, if none is."""
    if job.status == "pending_verification" or job.claim_by_ms is not None:
        return Condition("unverified")
    if job.status in ("paused", "disabled"):
        return Condition("paused", job.status_reason)
    if job.status == "deleted":
        return Condition("finished", job.status_reason or "schedule_deleted")
    if job.named and not job.named.enabled and not job.runs:
        is_spent = isinstance(job.schedule, Once) and not job.is_unfinished
        return Condition("finished", "schedule_finished") if is_spent else _DISABLED
    if agent and _is_halted(tx, agent):
        return Condition("held", "agent_halted")
    if job.is_suspended:
        return Condition("paused", "agent_deactivated")
    if job.next_run_at_ms is None and not job.runs:
        return Condition("finished", job.status_reason or "schedule_finished")
    return None


_DISABLED = Condition("paused", "schedule_disabled")


def _is_halted(tx: Transaction, agent: Agent) -> bool:
    organization_id = agent.configuration.workspace.organization_id
    organizations = tx.peek(ORGANIZATIONS, filter(None, [organization_id]))
    return agent.configuration.is_halted or any(each.halted for each in organizations)


def _watch_obstacle(tx: Transaction, job: Job, agent: Agent) -> str | None:
    """What its next check would fail with, before any request."""
    if watch := watch_of(job):
        parameters = json_text.decode(watch.parameters_json.encode())
        try:
            usable_call(tx, agent, watch.integration_id, watch.operation_id, parameters)
        except Refusal as refusal:
            return FAILURE_PREFIX + refusal.code
    return None


def _next_runs_ms(job: Job) -> tuple[int, ...]:
    most, per_day = job.settings.max_runs, job.options.max_runs_per_day
    count = min(NEXT_RUNS, most - job.run_count) if most else NEXT_RUNS
    spent_at_ms, at_ms = [*job.budget_spent_at_ms], job.next_run_at_ms
    coming_ms: list[int] = []
    while at_ms is not None and len(coming_ms) < count:
        if not (wait_ms := budget_wait_ms(spent_at_ms, per_day, at_ms)):
            coming_ms.append(at_ms)
            spend_budget(spent_at_ms, per_day, at_ms)
        at_ms = job.timing.next_after(at_ms + max(0, wait_ms - 1))
    return tuple(coming_ms)
