"""Keeps each job and agent in the right sections of the index. It writes only what changes."""

from typing import Literal, NamedTuple

from agentcron.core.agents.agent import AGENTS, Configuration
from agentcron.core.agents.agent_repository import AgentChanged
from agentcron.core.base.identifiers import digest
from agentcron.core.jobs.events import JobSaved
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.trouble import trouble_of, trouble_shown_until_ms
from agentcron.core.listing.index import Order, Place, move, places
from agentcron.core.management.target_users import note_use
from agentcron.core.storage.transaction import Transaction

EVERYWHERE = "all"
"""Stands for a workspace's id, in the operator's sections."""

AgentStatus = Literal["active", "inactive", "halted"]


class _Owned(NamedTuple):
    member_id: str
    labels: dict[str, str]
    target: str | None


class _Listing(NamedTuple):
    """All that decides where a job is in the index."""

    status: JobStatus
    name: str | None
    expires_at_ms: int | None
    is_failing: bool
    failing_until_ms: int | None
    owned: _Owned | None


def job_section(status: str, *, failing: bool = False) -> str:
    return f"{'failing-jobs' if failing else 'jobs'}/{status}"


def owned_section(
    member_id: str, status: str, label: tuple[str, str] | None = None, target: str | None = None
) -> str:
    """The section of a member's jobs of one status: all, or those with a label or a target."""
    # Hashed, since a caller may send any text, and a store limits what a key holds.
    facet = f"label {label[0]}={label[1]}" if label else f"target {target}" if target else ""
    return f"owned-jobs/{member_id}/{status}/{facet and digest(facet)[:32]}"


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
    stored = tx.last_written(JOBS, job.id)
    note_use(tx, stored, job)
    if job.origin:  # A hand-on is shown with the run that caused it.
        return
    before, after = _listing(tx, stored) if stored else None, _listing(tx, job)
    if before != after:
        move(tx, _job_places(tx, job, before), _job_places(tx, job, after))


def index_agent(tx: Transaction, event: AgentChanged) -> None:
    agent = event.agent
    move(tx, _agent_places(agent.id, event.before), _agent_places(agent.id, agent.configuration))


def _listing(tx: Transaction, job: Job) -> _Listing:
    is_failing = trouble_of(job) is not None
    until_ms = trouble_shown_until_ms(job) if is_failing else None
    member_id, name = job.access.member_id, job.spec.name or job.key
    owned = _Owned(member_id, job.spec.labels, job.target.name) if member_id else None
    expires_at_ms = JOBS.expires_at_ms(job, tx.policy.retention_ms)
    return _Listing(job.status, name, expires_at_ms, is_failing, until_ms, owned)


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
    if listing.owned and listing.status != "deleted":
        owned = _owned_sections(listing.owned, listing.status)
        found |= places(owned, job.id, {"id": job.id}, listing.expires_at_ms)
    return found


def _owned_sections(owned: _Owned, status: str) -> list[str]:
    return [
        owned_section(owned.member_id, status),
        owned_section(owned.member_id, status, target=owned.target),
        *(owned_section(owned.member_id, status, label) for label in owned.labels.items()),
    ]


def _agent_places(agent_id: str, configuration: Configuration | None) -> set[Place]:
    if configuration is None or configuration.deleted:
        return set()
    status = agent_status(configuration)
    sections = [agent_section(home, status) for home in (EVERYWHERE, configuration.workspace.id)]
    return places(sections, agent_id, {"id": agent_id, "name": configuration.name}, None)
