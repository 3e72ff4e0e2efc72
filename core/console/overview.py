"""What is failing and what fires next, among all that a visitor reaches."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from agentcron.core.agents.agent import AGENTS, live_job_ids
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, next_to_wake
from agentcron.core.listing import indexing
from agentcron.core.listing.index import browse
from agentcron.core.listing.lists import AGENT_STATUSES, conditions_of
from agentcron.core.listing.owned_jobs import LISTED_STATUSES
from agentcron.core.management.condition import Condition
from agentcron.core.management.owning import is_owned_by
from agentcron.core.ports.store import Store
from agentcron.core.storage.transaction import Transaction

ROWS = 6
MOST_AGENTS_READ = 400
MOST_JOBS_READ = 1200
MOST_OWNED_READ = 400

MOST_FAILURES_COUNTED = 1000

_FAILURES_READ = 100
_WAKES_READ = (50, 1000)


class Sample(NamedTuple):
    """A member's jobs, or as many as can be read quickly."""

    jobs: list[Job]
    is_whole: bool


class Failing(NamedTuple):
    jobs: list[Job]
    total: int
    is_total_whole: bool
    more_jobs: bool
    more_agents: bool


class Upcoming(NamedTuple):
    at_ms: int
    job: Job
    is_retry: bool


def whose_jobs(visitor: Visitor) -> str:
    """The id under which the index holds the jobs of a member, or of the operator."""
    assert visitor.job_id is None
    return visitor.member.id if visitor.member else indexing.EVERYWHERE


def is_empty(tx: Transaction, visitor: Visitor) -> bool:
    """Whether they have no job and no agent."""
    sections = [*_job_sections(visitor), *_agent_sections(tx, visitor)]
    return next(browse(tx, sections, "id", page_size=1), None) is None


def failing(tx: Transaction, visitor: Visitor, at_hand: Iterable[Job]) -> Failing:
    """The jobs that have failed most, among `at_hand` and the worst in the index."""
    of_agents = [indexing.failing_schedule_section(home) for home in visitor.workspace_ids(tx)]
    job_ids: list[str] = []
    unread: list[set[str]] = []
    is_total_whole = True
    for sections in _job_sections(visitor, failing=True), of_agents:
        entries = browse(tx, sections, "worst", page_size=MOST_FAILURES_COUNTED // 4)
        job_ids += (entry.id for entry in islice(entries, _FAILURES_READ))
        unread.append({it.id for it in islice(entries, MOST_FAILURES_COUNTED - _FAILURES_READ)})
        is_total_whole &= next(entries, None) is None
    candidates = {job.id: job for job in (*tx.peek(JOBS, job_ids), *at_hand)}
    conditions = conditions_of(tx, candidates.values())
    jobs = [job for job in candidates.values() if conditions[job.id].needs_attention]
    jobs.sort(key=lambda job: -job.failures.in_a_row)
    unread_jobs, unread_schedules = (ids - candidates.keys() for ids in unread)
    return Failing(
        jobs[:ROWS],
        len(jobs) + len(unread_jobs) + len(unread_schedules),
        is_total_whole,
        bool(unread_jobs) or any(not job.owner for job in jobs[ROWS:]),
        bool(unread_schedules) or any(job.owner for job in jobs[ROWS:]),
    )


def sample_jobs(tx: Transaction, visitor: Visitor) -> Sample:
    """A member's own jobs, and those of their agents."""
    entries = browse(tx, _job_sections(visitor), "id", reverse=True, page_size=200)
    owned = tx.peek(JOBS, {entry.id: None for entry in islice(entries, MOST_OWNED_READ)})
    of_agents = sample_schedules(tx, visitor)
    return Sample(owned + of_agents.jobs, of_agents.is_whole and next(entries, None) is None)


def sample_schedules(tx: Transaction, visitor: Visitor) -> Sample:
    """The jobs of a member's agents."""
    entries = browse(tx, _agent_sections(tx, visitor), "id", page_size=100)
    agents = tx.peek(AGENTS, {entry.id: None for entry in islice(entries, MOST_AGENTS_READ)})
    job_ids = [job_id for agent in agents for job_id in live_job_ids(agent)]
    is_whole = next(entries, None) is None and len(job_ids) <= MOST_JOBS_READ
    return Sample(tx.peek(JOBS, job_ids[:MOST_JOBS_READ]), is_whole)


def coming_next(jobs: Iterable[Job], conditions: Mapping[str, Condition]) -> list[Upcoming]:
    unique = {job.id: job for job in jobs}.values()
    sends = filter(None, (_next_send(job, conditions[job.id]) for job in unique))
    return sorted(sends, key=lambda send: (send.at_ms, send.job.id))[:ROWS]


def soonest_jobs(tx: Transaction, store: Store, visitor: Visitor) -> list[Job]:
    """The visitor's jobs that wake soonest.

    From the workers' own order of wake times, so a dispatch has no other index to keep.
    """
    homes, member_id = set(visitor.workspace_ids(tx)), whose_jobs(visitor)
    for limit in _WAKES_READ:
        jobs = next_to_wake(store, limit)
        is_whole = len(jobs) < limit
        if not visitor.is_operator:
            agents = tx.peek(AGENTS, {job.owner.agent_id for job in jobs if job.owner})
            ours = {agent.id for agent in agents if agent.workspace.id in homes}
            jobs = [
                job
                for job in jobs
                if (job.owner.agent_id in ours if job.owner else is_owned_by(job, member_id))
            ]
        if is_whole or len(coming_next(jobs, conditions_of(tx, jobs))) == ROWS:
            break
    return jobs


def _job_sections(visitor: Visitor, *, failing: bool = False) -> list[str]:
    whose = whose_jobs(visitor)
    return [indexing.job_section(it, failing=failing, whose=whose) for it in LISTED_STATUSES]


def _agent_sections(tx: Transaction, visitor: Visitor) -> list[str]:
    homes = visitor.workspace_ids(tx)
    return [indexing.agent_section(home, status) for home in homes for status in AGENT_STATUSES]


def _next_send(job: Job, condition: Condition) -> Upcoming | None:
    sends = [Upcoming(at_ms, job, False) for at_ms in condition.next_runs_ms[:1]]
    for run in job.unheld_runs:
        if run.is_waiting and not run.is_checking:
            sends.append(Upcoming(run.attempts[-1].due_at_ms, job, len(run.attempts) > 1))
    return min(sends, key=lambda send: send.at_ms, default=None)
