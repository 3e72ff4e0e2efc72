"""The runs of a member's jobs and of the agents that their key reaches, as one log."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple, get_args

from agentcron.core.access.authority import Caller
from agentcron.core.agents.agent import AGENTS
from agentcron.core.agents.agent_runs import jobs_with_runs
from agentcron.core.agents.directory import agent_ids
from agentcron.core.base.errors import invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.listing import run_index
from agentcron.core.listing.owned_jobs import JobFilter, job_ids
from agentcron.core.listing.run_index import JobRun, Outcome
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction

RUN_STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)
MOST_LOGS_MERGED = 200
"""A label on more jobs than this is common enough to be found in the member's index of runs."""
_BATCH_SIZE = 64


class RunFilter(NamedTuple):
    labels: Sequence[tuple[str, str]] = ()
    """Those that the run's job has now. An agent has none."""
    statuses: Sequence[RunStatus] = RUN_STATUSES
    since_ms: int | None = None
    until_ms: int | None = None
    cursor: str | None = None


def newest_first(tx: Transaction, caller: Caller, wanted: RunFilter) -> Iterator[JobRun]:
    """The runs that match, read as they are asked for."""
    if wanted.cursor is not None and not is_id("run", wanted.cursor):
        raise invalid("cursor", "cursor must be the next_cursor of an earlier page.")
    of_jobs = JobFilter(caller.holder.id, wanted.labels)
    if not wanted.labels:
        agents = tx.peek(AGENTS, agent_ids(tx, caller))
        jobs = [job for agent in agents for job in jobs_with_runs(tx, agent)]
        logs = [_indexed(tx, of_jobs, wanted), *_logs(tx, jobs, wanted)]
    elif len(ids := list(islice(job_ids(tx, of_jobs), MOST_LOGS_MERGED + 1))) > MOST_LOGS_MERGED:
        logs = [_indexed(tx, of_jobs, wanted)]
    else:
        logs = _logs(tx, list(filter(of_jobs.admits, tx.peek(JOBS, ids))), wanted)
    merged = heapq.merge(*logs, key=lambda pair: pair[1].id, reverse=True)
    return ((job, run) for job, run in merged if run.status in wanted.statuses)


def _logs(tx: Transaction, jobs: list[Job], wanted: RunFilter) -> list[Iterator[JobRun]]:
    def log_of(job: Job) -> Iterator[Run]:
        return run_log.newest_first(
            tx,
            job,
            since_ms=wanted.since_ms,
            until_ms=wanted.until_ms,
            status=wanted.statuses[0] if len(wanted.statuses) == 1 else None,
            cursor=wanted.cursor,
        )

    return [zip(repeat(job), log_of(job)) for job in jobs if job.progress.has_had_runs]


def _indexed(tx: Transaction, of_jobs: JobFilter, wanted: RunFilter) -> Iterator[JobRun]:
    bounds = run_log.id_bounds(wanted.since_ms, wanted.until_ms, wanted.cursor)
    outcomes: list[Outcome] = [*wanted.statuses]
    if "cancelled" in outcomes:
        outcomes.append("unchanged")
    entries = run_index.entries(tx, of_jobs.member_id, outcomes, bounds, _BATCH_SIZE)
    return (pair for _, pair in run_index.load(tx, entries, of_jobs.admits, _BATCH_SIZE) if pair)
