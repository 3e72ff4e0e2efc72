"""Keeps each job and agent in the right sections of the index. It writes only what changes."""

from typing import Literal, NamedTuple

from agentcron.core.agents.agent import AGENTS, Configuration
from agentcron.core.agents.agent_repository import AgentChanged
from agentcron.core.jobs.events import JobSaved
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.trouble import trouble_of, trouble_shown_until_ms
from agentcron.core.listing.index import Order, Place, move, places
from agentcron.core.storage.transaction import Transaction

EVERYWHERE = "all"
"""Stands for a workspace's id, in the operator's sections."""

AgentStatus = Literal["active", "inactive", "halted"]


class _Listing(NamedTuple):
    """All that decides where a job is in the index."""

    status: JobStatus
    name: str | None
    expires_at_ms: int | None
    is_failing: bool
    failing_until_ms: int | None


def job_section(status: str, *, failing: bool = False) -> str:
    return f"{'failing-jobs' if failing else 'jobs'}/{status}"


def agent_section(workspace_id: str, status: str) -> str:
    return f"agents/{workspace_id}/{status}"


def failing_schedule_section(workspace_id: str) -> str:
    """The section of a workspace's failing schedules, in order of their agent's id."""
    return f"failing-schedules/{workspace_id}"


def agent_status(configuration: Configuration) -> AgentStatus:
    if configuration.is_halted:
        return "halted"
    return "active" if configuration.is_active else "inactive"


def index_job(tx: Transaction, event: JobSaved) -> None:
    job = event.job
    if job.origin:  # A hand-on is shown with the run that caused it.
        return
    stored = tx.last_written(JOBS, job.id)
    before, after = _listing(stored) if stored else None, _listing(job)
    if before != after:
        move(tx, _job_places(tx, job, before), _job_places(tx, job, after))


def index_agent(tx: Transaction, event: AgentChanged) -> None:
    agent = event.agent
    move(tx, _agent_places(agent.id, event.before), _agent_places(agent.id, agent.configuration))


def _listing(job: Job) -> _Listing:
    is_failing = trouble_of(job) is not None
    until_ms = trouble_shown_until_ms(job) if is_failing else None
    return _Listing(job.status, job.spec.name or job.key, job.expires_at_ms, is_failing, until_ms)


def _job_places(tx: Transaction, job: Job, listing: _Listing | None) -> set[Place]:
    if listing is None or (job.owner and not listing.is_failing):
        return set()
    if job.owner:
        # An agent that has had a run cannot move, so these places stay true.
        homes = [agent.workspace.id for agent in tx.peek(AGENTS, [job.owner.agent_id])]
        sections = map(failing_schedule_section, [EVERYWHERE, *homes])
        return places(sections, job.id, {"id": job.owner.agent_id}, listing.failing_until_ms)
    texts: dict[Order, str | None] = {"id": job.id, "name": listing.name}
    found = places([job_section(listing.status)], job.id, texts, listing.expires_at_ms)
    if listing.is_failing:
        section = job_section(listing.status, failing=True)
        found |= places([section], job.id, texts, listing.failing_until_ms)
    return found


def _agent_places(agent_id: str, configuration: Configuration | None) -> set[Place]:
    if configuration is None or configuration.deleted:
        return set()
    status = agent_status(configuration)
    sections = [agent_section(home, status) for home in (EVERYWHERE, configuration.workspace.id)]
    return places(sections, agent_id, {"id": agent_id, "name": configuration.name}, None)
