"""Pause, resume and run now, whether the job stands alone or is an agent's."""

from agentcron.core.agents import schedules
from agentcron.core.agents.agent import Agent
from agentcron.core.base.errors import invalid_state
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.management import managing, operating, requested_runs
from agentcron.core.storage.transaction import Transaction


def is_set_up(job: Job) -> bool:
    """Whether the job has been verified and claimed, and not deleted."""
    return job.status not in ("pending_verification", "deleted") and job.access.claim_by_ms is None


def pause(tx: Transaction, visitor: Visitor, job_id: str) -> None:
    job, agent = _controlled(tx, visitor, job_id)
    if agent:
        _set_enabled(tx, agent, job, enabled=False)
    elif visitor.is_operator:
        operating.pause(tx, job)
    else:
        managing.pause(tx, job)


def resume(tx: Transaction, visitor: Visitor, job_id: str) -> tuple[Job, int | None]:
    """Returns the job, and the time of a run that a reply chose and the pause has cost."""
    job, agent = _controlled(tx, visitor, job_id)
    chosen_at_ms = None if job.is_enabled else job.chosen_at_ms
    if agent:
        _set_enabled(tx, agent, job, enabled=True)
    else:
        managing.resume(tx, job)
    has_lapsed = chosen_at_ms and chosen_at_ms <= tx.now_ms and not job.spec.is_loop
    return job, chosen_at_ms if has_lapsed else None


def run_now(tx: Transaction, visitor: Visitor, job_id: str) -> Run:
    job, _ = _controlled(tx, visitor, job_id)
    return requested_runs.run_now(tx, job)


def _controlled(tx: Transaction, visitor: Visitor, job_id: str) -> tuple[Job, Agent | None]:
    job, agent = visitor.job(tx, job_id, to_change=True)
    if not is_set_up(job):
        raise invalid_state("It has been deleted, or its owner has not finished setting it up.")
    return job, agent


def _set_enabled(tx: Transaction, agent: Agent, job: Job, *, enabled: bool) -> None:
    if job.named is None:
        raise invalid_state("The primary cadence stops and starts with its agent.")
    schedules.update_schedule(tx, agent, job, {"enabled": enabled})
