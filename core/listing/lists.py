"""Lists of jobs and agents. A page costs the same however many there are."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar, get_args

from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.base.errors import invalid
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing import indexing
from agentcron.core.listing.index import Entry, browse, folded
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 25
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
    """Those that stand alone, newest first. Deleted ones come only by their status."""
    statuses = _statuses(search, JOB_STATUSES)
    shelves = [
        indexing.job_shelf(status, failing=search.failing)
        for status in statuses
        if status != "deleted" or search.status
    ]
    entries = (
        _matches(tx, shelves, search)
        if search.prefix
        else browse(tx, shelves, "id", past_key=search.cursor, reverse=True)
    )
    page = _first_page(entries)
    return Found(tx.peek(JOBS, page.items), page.next_cursor)


def list_agents(tx: Transaction, visitor: Visitor, search: Search) -> Found[Agent]:
    """Those that the visitor reaches, by name."""
    statuses, homes = _statuses(search, AGENT_STATUSES), workspace_ids(tx, visitor)
    if search.failing:
        return _failing_agents(tx, homes, search)
    shelves = [indexing.agent_shelf(home, status) for home in homes for status in statuses]
    entries = (
        _matches(tx, shelves, search)
        if search.prefix
        else browse(tx, shelves, "name", past_key=search.cursor)
    )
    page = _first_page(entries)
    return Found(tx.peek(AGENTS, page.items), page.next_cursor)


def workspace_ids(tx: Transaction, visitor: Visitor) -> list[str]:
    if visitor.is_operator:
        return [indexing.EVERYWHERE]
    return [workspace.id for workspace in visitor.workspaces(tx)]


def _statuses(search: Search, known: tuple[str, ...]) -> Iterable[str]:
    if search.status and search.status not in known:
        raise invalid("status", f"status must be one of {', '.join(known)}.")
    return [search.status] if search.status else known


def _matches(tx: Transaction, shelves: list[str], search: Search) -> Iterator[Entry]:
    """By id, and then by name. "id/" sorts before "name/", so one cursor serves both."""
    prefix = folded(search.prefix)
    if len(prefix) >= SHORTEST_ID_PREFIX:
        yield from browse(tx, shelves, "id", prefix=prefix, past_key=search.cursor)
    for entry in browse(tx, shelves, "name", prefix=prefix, past_key=search.cursor):
        if not _is_id_prefix(prefix, entry.id):
            yield entry


def _is_id_prefix(prefix: str, id_: str) -> bool:
    return len(prefix) >= SHORTEST_ID_PREFIX and id_.lower().startswith(prefix)


def _first_page(entries: Iterator[Entry]) -> Found[str]:
    page = list(islice(entries, PAGE_SIZE + 1))
    next_cursor = page[PAGE_SIZE - 1].key if len(page) > PAGE_SIZE else None
    # What changed its status between two scans was on both shelves.
    return Found(list(dict.fromkeys(entry.id for entry in page[:PAGE_SIZE])), next_cursor)


def _failing_agents(tx: Transaction, homes: list[str], search: Search) -> Found[Agent]:
    """Failures are shelved by agent id alone, so a narrow search may end a page early."""
    shelves = [indexing.failing_schedule_shelf(home) for home in homes]
    entries = browse(tx, shelves, "id", past_key=search.cursor, page_size=500)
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
