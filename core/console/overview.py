"""What is failing and what fires next, among all that a visitor reaches."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from agentcron.core.agents.agent import AGENTS, live_job_ids
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing import indexing
from agentcron.core.listing.index import browse
from agentcron.core.listing.lists import AGENT_STATUSES, JOB_STATUSES, conditions_of
from agentcron.core.management.condition import Condition
from agentcron.core.ports.store import Store
from agentcron.core.storage.transaction import Transaction

ROWS = 6
MOST_AGENTS_READ = 400
MOST_JOBS_READ = 1200

_FAILURES_READ = 50
_WAKES_READ = (50, 1000)


class Sample(NamedTuple):
    """A member's jobs, or as many as can be read quickly."""

    jobs: list[Job]
    is_whole: bool


class Failing(NamedTuple):
    jobs: list[Job]
    more_jobs: bool
    more_agents: bool


class Upcoming(NamedTuple):
    at_ms: int
    job: Job
    is_retry: bool


def failing(tx: Transaction, visitor: Visitor, at_hand: Iterable[Job]) -> Failing:
    """The jobs that have failed most, among `at_hand` and the first few in each section."""
    sections = [indexing.failing_schedule_section(home) for home in visitor.workspace_ids(tx)]
    if visitor.is_operator:
        sections += [indexing.job_section(status, failing=True) for status in JOB_STATUSES]
    job_ids = {
        entry.id: None
        for section in sections
        for entry in islice(browse(tx, [section], "id", reverse=True), _FAILURES_READ)
    }
    candidates = {job.id: job for job in (*tx.peek(JOBS, job_ids), *at_hand)}
    conditions = conditions_of(tx, candidates.values())
    jobs = [job for job in candidates.values() if conditions[job.id].needs_attention]
    jobs.sort(key=lambda job: -job.failures.in_a_row)
    others = jobs[ROWS:]
    return Failing(jobs[:ROWS], any(not j.owner for j in others), any(j.owner for j in others))


def sample_jobs(tx: Transaction, visitor: Visitor) -> Sample:
    homes = visitor.workspace_ids(tx)
    sections = [indexing.agent_section(home, status) for home in homes for status in AGENT_STATUSES]
    entries = browse(tx, sections, "id", page_size=100)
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
    homes = set(visitor.workspace_ids(tx))
    for limit in _WAKES_READ:
        records = store.upcoming(limit=limit)
        jobs = [JOBS.decode(record) for record in records if record.key[0] == JOBS.partition()]
        if not visitor.is_operator:
            agents = tx.peek(AGENTS, {job.owner.agent_id for job in jobs if job.owner})
            ours = {agent.id for agent in agents if agent.workspace.id in homes}
            jobs = [job for job in jobs if job.owner and job.owner.agent_id in ours]
        if len(records) < limit or len(coming_next(jobs, conditions_of(tx, jobs))) == ROWS:
            break
    return jobs


def _next_send(job: Job, condition: Condition) -> Upcoming | None:
    sends = [Upcoming(at_ms, job, False) for at_ms in condition.next_runs_ms[:1]]
    for run in job.unheld_runs:
        if run.is_waiting and not run.is_checking:
            sends.append(Upcoming(run.attempts[-1].due_at_ms, job, len(run.attempts) > 1))
    return min(sends, key=lambda send: send.at_ms, default=None)
