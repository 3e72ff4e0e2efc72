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
from agentcron.core.listing.words import destination_of, words_in, words_of
from agentcron.core.management.target_users import note_use
from agentcron.core.storage.transaction import Transaction

EVERYWHERE = "all"
"""Stands for a workspace's or a member's id, in the operator's sections."""

_RANKED_EXACTLY = 8
_LARGEST = 10**15 - 1

AgentStatus = Literal["active", "inactive", "halted"]


class _Owned(NamedTuple):
    member_id: str
    labels: dict[str, str]
    target: str | None


class _Listing(NamedTuple):
    """All that decides where a job is in the lists."""

    status: JobStatus
    expires_at_ms: int | None
    rank: str | None
    """Set while it is failing."""
    failing_until_ms: int | None
    owned: _Owned | None


def job_section(status: str, *, failing: bool = False, whose: str = EVERYWHERE) -> str:
    if whose == EVERYWHERE:
        return f"{'failing-jobs' if failing else 'jobs'}/{status}"
    return f"failing-owned/{whose}/{status}" if failing else owned_section(whose, status)


def search_section(whose: str, *, deleted: bool = False) -> str:
    """Jobs by word and by facet. It knows no other status, so that no dispatch moves it."""
    return f"search/{whose}/{'deleted' if deleted else 'kept'}"


def facet_text(label: tuple[str, str] | None = None, target: str | None = None) -> str:
    """What stands in the index for exactly this label, or else this target."""
    # Hashed, since a caller may send any text, and a store limits what a key holds.
    facet = f"label {label[0]}={label[1]}" if label else f"target {target}" if target else ""
    return facet and digest(facet)[:32]


def owned_section(
    member_id: str, status: str, label: tuple[str, str] | None = None, target: str | None = None
) -> str:
    """The section of a member's jobs of one status: all, or those with a label or a target."""
    return f"owned-jobs/{member_id}/{status}/{facet_text(label, target)}"


def agent_section(workspace_id: str, status: str) -> str:
    return f"agents/{workspace_id}/{status}"


def failing_schedule_section(workspace_id: str) -> str:
    """The section of a workspace's failing schedules. Its ids are those of their agents."""
    return f"failing-schedules/{workspace_id}"


def agent_status(configuration: Configuration) -> AgentStatus:
    if configuration.is_halted:
        return "halted"
    return "active" if configuration.is_active else "inactive"


def is_failing(job: Job, now_ms: int) -> bool:
    """Whether the job is in the failing sections."""
    until_ms = trouble_shown_until_ms(job)
    return trouble_of(job) is not None and (until_ms is None or now_ms < until_ms)


def index_job(tx: Transaction, event: JobSaved) -> None:
    job = event.job
    stored = tx.last_written(JOBS, job.id)
    note_use(tx, stored, job)
    if job.origin:  # A hand-on is shown with the run that caused it.
        return
    before, after = _listing(tx, stored) if stored else None, _listing(tx, job)
    if before != after:
        move(tx, _job_places(tx, job, before), _job_places(tx, job, after))
    if job.owner is None and (stored is None or _searched(tx, stored) != _searched(tx, job)):
        move(tx, _search_places(tx, stored) if stored else set(), _search_places(tx, job))


def index_agent(tx: Transaction, event: AgentChanged) -> None:
    agent = event.agent
    move(tx, _agent_places(agent.id, event.before), _agent_places(agent.id, agent.configuration))


def _listing(tx: Transaction, job: Job) -> _Listing:
    trouble, member_id = trouble_of(job), job.access.member_id
    rank = _rank(job.failures.in_a_row, trouble.since_ms) if trouble else None
    until_ms = trouble_shown_until_ms(job) if trouble else None
    owned = _Owned(member_id, job.spec.labels, job.target.name) if member_id else None
    return _Listing(job.status, _expires_at_ms(tx, job), rank, until_ms, owned)


def _rank(failures: int, since_ms: int) -> str:
    """Sorts the most failures first, and then the oldest trouble.

    A long streak moves only when it doubles, so a job that goes on failing seldom writes here.
    """
    if failures > _RANKED_EXACTLY:
        failures = 1 << (failures.bit_length() - 1)
    return f"{_LARGEST - failures}/{since_ms:015}"


def _expires_at_ms(tx: Transaction, job: Job) -> int | None:
    return JOBS.expires_at_ms(job, tx.policy.retention_ms)


def _job_places(tx: Transaction, job: Job, listing: _Listing | None) -> set[Place]:
    if listing is None:
        return set()
    status, expires_at_ms, rank, failing_until_ms, owned = listing
    if job.owner:
        if rank is None:
            return set()
        # An agent that has had a run cannot move, so these places stay true.
        homes = [agent.workspace.id for agent in tx.peek(AGENTS, [job.owner.agent_id])]
        sections = list(map(failing_schedule_section, [EVERYWHERE, *homes]))
        by_agent: list[tuple[Order, str]] = [("id", job.owner.agent_id), ("worst", rank)]
        return places(sections, job.id, by_agent, failing_until_ms)
    sections = [job_section(status)]
    if owned and status != "deleted":
        sections += _owned_sections(owned, status)
    found = places(sections, job.id, [("id", job.id)], expires_at_ms)
    if rank is not None:
        holders = [EVERYWHERE, owned.member_id] if owned else [EVERYWHERE]
        sections = [job_section(status, failing=True, whose=whose) for whose in holders]
        found |= places(sections, job.id, [("id", job.id), ("worst", rank)], failing_until_ms)
    return found


def _searched(tx: Transaction, job: Job) -> tuple[object, ...]:
    """All that `_search_places` depends on. It is quick to compare, as every save does."""
    texts = job.spec.name, job.key, destination_of(job), job.spec.labels
    return texts, job.access.member_id, job.status == "deleted", _expires_at_ms(tx, job)


def _search_places(tx: Transaction, job: Job) -> set[Place]:
    is_deleted = job.status == "deleted"
    sections = [search_section(EVERYWHERE, deleted=is_deleted)]
    if job.access.member_id and not is_deleted:
        sections.append(search_section(job.access.member_id))
    facets = [facet_text(target=destination_of(job)), *map(facet_text, job.spec.labels.items())]
    texts: list[tuple[Order, str]] = [("word", word) for word in words_of(job)]
    texts += [("facet", facet) for facet in facets if facet]
    return places(sections, job.id, texts, _expires_at_ms(tx, job))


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
    texts: list[tuple[Order, str]] = [("id", agent_id), ("name", configuration.name)]
    texts += [("word", word) for word in words_in(configuration.name)]
    return places(sections, agent_id, texts, None)
