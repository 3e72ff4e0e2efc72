"""Lists of jobs and agents. A page costs the same however many there are."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple, TypeVar, get_args

from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.base.errors import invalid
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing import indexing
from agentcron.core.listing.index import Entry, browse
from agentcron.core.listing.indexing import EVERYWHERE
from agentcron.core.listing.paging import Found, Position, page_of
from agentcron.core.listing.searching import Query
from agentcron.core.listing.words import words_in, words_of
from agentcron.core.management.condition import Condition, condition_of
from agentcron.core.storage.table import Table
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 25
MOST_SEARCHED = 2000
_BATCH_SIZE = 1000
JOB_STATUSES: tuple[str, ...] = get_args(JobStatus)
AGENT_STATUSES: tuple[str, ...] = get_args(indexing.AgentStatus)

_Listed = TypeVar("_Listed", Job, Agent)


class Search(NamedTuple):
    text: str = ""
    status: str = ""
    failing: bool = False
    position: Position = Position()


def list_jobs(tx: Transaction, search: Search, whose: str = EVERYWHERE) -> Found[Job]:
    """A page of the jobs that belong to no agent, or of one member's.

    They come newest first or, from a search, in the order of the word that was found.
    """
    statuses, (cursor, backwards) = _job_statuses(search.status), search.position
    sections = [indexing.job_section(it, failing=search.failing, whose=whose) for it in statuses]
    if not search.text:
        entries = browse(tx, sections, "id", past_key=cursor, reverse=not backwards)
        return _page(((it.key, job) for it, job in _load(tx, JOBS, entries)), search)
    query = Query(search.text, "job_")
    by_word = [indexing.search_section(whose, deleted=search.status == "deleted")]

    def is_wanted(entry: Entry, job: Job) -> bool:
        is_left_out = search.failing and not indexing.is_failing(job, tx.now_ms)
        return (
            job.status in statuses and not is_left_out and query.is_found_at(entry, words_of(job))
        )

    loaded = _load(tx, JOBS, query.entries(tx, sections, by_word, search.position))
    return _page(((it.key, job if is_wanted(it, job) else None) for it, job in loaded), search)


def each_job(
    tx: Transaction, status: str = "", host: str = "", *, oldest_first: bool = False
) -> Iterator[Job]:
    """The same jobs with no pages, read as they are asked for."""
    host = host.strip().lower().removesuffix(".")
    sections = list(map(indexing.job_section, _job_statuses(status)))
    entries = browse(tx, sections, "id", reverse=not oldest_first, page_size=_BATCH_SIZE)
    for _, job in _load(tx, JOBS, entries, _BATCH_SIZE):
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
    statuses, (cursor, backwards) = _statuses(search.status, AGENT_STATUSES), search.position
    if search.failing:
        return _page(_failing_agents(tx, homes, search), search)
    sections = [indexing.agent_section(home, status) for home in homes for status in statuses]
    if not search.text:
        entries = browse(tx, sections, "name", past_key=cursor, reverse=backwards)
        return _page(((it.key, agent) for it, agent in _load(tx, AGENTS, entries)), search)
    query = Query(search.text)
    candidates = (
        (it.key, agent if query.is_found_at(it, words_in(agent.configuration.name)) else None)
        for it, agent in _load(tx, AGENTS, query.entries(tx, sections, sections, search.position))
    )
    return _page(candidates, search)


def _job_statuses(status: str) -> list[str]:
    """Deleted jobs come only if their status is asked for."""
    return [it for it in _statuses(status, JOB_STATUSES) if it != "deleted" or status]


def _statuses(status: str, known: tuple[str, ...]) -> Iterable[str]:
    if status and status not in known:
        raise invalid("status", f"status must be one of {', '.join(known)}.")
    return [status] if status else known


def _load(
    tx: Transaction, table: Table[_Listed], entries: Iterable[Entry], batch_size: int = 32
) -> Iterator[tuple[Entry, _Listed]]:
    # What changed its status between two scans was in both sections.
    unique = (next(same) for _, same in groupby(entries, lambda entry: entry.key))
    while batch := list(islice(unique, batch_size)):
        by_id = {it.id: it for it in tx.peek(table, [entry.id for entry in batch])}
        yield from ((entry, by_id[entry.id]) for entry in batch if entry.id in by_id)


def _page(candidates: Iterable[tuple[str, _Listed | None]], search: Search) -> Found[_Listed]:
    return page_of(candidates, search.position, PAGE_SIZE, MOST_SEARCHED)


def _failing_agents(
    tx: Transaction, homes: list[str], search: Search
) -> Iterator[tuple[str, Agent | None]]:
    """The agents that have a failing schedule. Failures are indexed by agent id alone."""
    sections = [indexing.failing_schedule_section(home) for home in homes]
    cursor, backwards = search.position
    past_key = cursor and f"id/{cursor}{'' if backwards else '~'}"
    entries = browse(tx, sections, "id", past_key=past_key, reverse=backwards, page_size=200)
    of_agents = (Entry(f"id/\t{entry.text}") for entry in entries)
    query = Query(search.text)
    for _, agent in _load(tx, AGENTS, of_agents):
        has_status = search.status in ("", indexing.agent_status(agent.configuration))
        is_match = query.matches(agent.id, words_in(agent.configuration.name))
        yield agent.id, agent if has_status and is_match else None
