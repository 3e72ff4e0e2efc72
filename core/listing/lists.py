"""Lists of jobs and agents. A page costs the same however many there are."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Generic, NamedTuple, TypeVar, get_args

from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.base.errors import invalid
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing import indexing
from agentcron.core.listing.index import Entry, browse, folded
from agentcron.core.management.condition import Condition, condition_of
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 25
_BATCH_SIZE = 1000
# Any shorter, and "j" would find every job.
SHORTEST_ID_PREFIX = 4
MOST_FAILURES_SEARCHED = 2000
JOB_STATUSES: tuple[str, ...] = get_args(JobStatus)
AGENT_STATUSES: tuple[str, ...] = get_args(indexing.AgentStatus)

_Item = TypeVar("_Item")


class Search(NamedTuple):
    prefix: str = ""
    """Of an id or a name."""
    status: str = ""
    failing: bool = False
    cursor: str = ""


class Found(NamedTuple, Generic[_Item]):
    items: list[_Item]
    next_cursor: str | None


def list_jobs(tx: Transaction, search: Search) -> Found[Job]:
    """A page of the jobs that belong to no agent, newest first."""
    page = _first_page(_job_entries(tx, search))
    return Found(tx.peek(JOBS, page.items), page.next_cursor)


def each_job(
    tx: Transaction, status: str = "", host: str = "", *, oldest_first: bool = False
) -> Iterator[Job]:
    """The same jobs with no pages, read as they are asked for."""
    host = host.strip().lower().removesuffix(".")
    entries = _job_entries(tx, Search(status=status), _BATCH_SIZE, oldest_first=oldest_first)
    # What changed its status between two scans was in both sections.
    job_ids = (job_id for job_id, _ in groupby(entry.id for entry in entries))
    while batch := list(islice(job_ids, _BATCH_SIZE)):
        for job in tx.peek(JOBS, batch):
            endpoint = job.target.shown_endpoint
            if not host or (endpoint is not None and endpoint.host == host):
                yield job


def conditions_of(tx: Transaction, jobs: Iterable[Job]) -> dict[str, Condition]:
    """Each job's condition by its id, with one read for all of their agents."""
    jobs = list(jobs)
    tx.prefetch(AGENTS.key(job.owner.agent_id) for job in jobs if job.owner)
    return {job.id: condition_of(tx, job) for job in jobs}


def list_agents(tx: Transaction, homes: list[str], search: Search) -> Found[Agent]:
    """A page of the agents in the workspaces with these ids, by name."""
    statuses = _statuses(search, AGENT_STATUSES)
    if search.failing:
        return _failing_agents(tx, homes, search)
    sections = [indexing.agent_section(home, status) for home in homes for status in statuses]
    entries = (
        _matches(tx, sections, search)
        if search.prefix
        else browse(tx, sections, "name", past_key=search.cursor)
    )
    page = _first_page(entries)
    return Found(tx.peek(AGENTS, page.items), page.next_cursor)


def _job_entries(
    tx: Transaction, search: Search, page_size: int = PAGE_SIZE + 1, *, oldest_first: bool = False
) -> Iterator[Entry]:
    """The entries of the jobs that match. Deleted ones come only if their status is asked for."""
    sections = [
        indexing.job_section(status, failing=search.failing)
        for status in _statuses(search, JOB_STATUSES)
        if status != "deleted" or search.status
    ]
    if search.prefix:
        return _matches(tx, sections, search)
    return browse(
        tx, sections, "id", past_key=search.cursor, reverse=not oldest_first, page_size=page_size
    )


def _statuses(search: Search, known: tuple[str, ...]) -> Iterable[str]:
    if search.status and search.status not in known:
        raise invalid("status", f"status must be one of {', '.join(known)}.")
    return [search.status] if search.status else known


def _matches(tx: Transaction, sections: list[str], search: Search) -> Iterator[Entry]:
    """The entries whose id or name starts with the search text.

    By id, and then by name. "id/" sorts before "name/", so one cursor serves both.
    """
    prefix = folded(search.prefix)
    if len(prefix) >= SHORTEST_ID_PREFIX:
        yield from browse(tx, sections, "id", prefix=prefix, past_key=search.cursor)
    for entry in browse(tx, sections, "name", prefix=prefix, past_key=search.cursor):
        if not _is_id_prefix(prefix, entry.id):
            yield entry


def _is_id_prefix(prefix: str, id_: str) -> bool:
    return len(prefix) >= SHORTEST_ID_PREFIX and id_.lower().startswith(prefix)


def _first_page(entries: Iterator[Entry]) -> Found[str]:
    page = list(islice(entries, PAGE_SIZE + 1))
    next_cursor = page[PAGE_SIZE - 1].key if len(page) > PAGE_SIZE else None
    # What changed its status between two scans was in both sections.
    return Found(list(dict.fromkeys(entry.id for entry in page[:PAGE_SIZE])), next_cursor)


def _failing_agents(tx: Transaction, homes: list[str], search: Search) -> Found[Agent]:
    """A page of the agents that have a failing schedule.

    Failures are indexed by agent id alone, so a narrow search may end a page early.
    """
    sections = [indexing.failing_schedule_section(home) for home in homes]
    entries = browse(tx, sections, "id", past_key=search.cursor, page_size=500)
    most = MOST_FAILURES_SEARCHED if search.prefix or search.status else PAGE_SIZE * 8
    read = list(islice(entries, most))
    agent_ids = list(dict.fromkeys(entry.text for entry in read))
    prefix = folded(search.prefix)
    agents = [
        agent
        for agent in tx.peek(AGENTS, agent_ids)
        if search.status in ("", indexing.agent_status(agent.configuration))
        and (_is_id_prefix(prefix, agent.id) or folded(agent.configuration.name).startswith(prefix))
    ]
    if len(agents) > PAGE_SIZE:
        return Found(agents[:PAGE_SIZE], _past_agent(agents[PAGE_SIZE - 1].id))
    return Found(agents, _past_agent(agent_ids[-1]) if len(read) == most else None)


def _past_agent(agent_id: str) -> str:
    return f"id/{agent_id}~"
