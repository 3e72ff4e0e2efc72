"""An agent's runs: those of all its jobs, as one log."""

import heapq
from collections.abc import Iterator
from itertools import islice, repeat

from agentcron.core.agents.agent import PAST_SCHEDULES, Agent, all_job_ids
from agentcron.core.agents.agent_repository import load_jobs
from agentcron.core.agents.schedules import find_schedule
from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS, run_of
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.management import run_log
from agentcron.core.stats.summary import summarize_kept
from agentcron.core.storage.transaction import Transaction


def jobs_with_runs(tx: Transaction, agent: Agent, schedule_id: str | None = None) -> list[Job]:
    if schedule_id is not None:
        return [find_schedule(tx, agent, schedule_id, even_deleted=True)]
    past_ids = [past.job_id for past in tx.scan(PAST_SCHEDULES, agent.id, page_size=1000)]
    jobs = tx.peek(JOBS, dict.fromkeys([*all_job_ids(agent), *past_ids]))
    return [job for job in jobs if job.progress.has_had_runs]


def list_runs(
    tx: Transaction, jobs: list[Job], status: RunStatus | None, start: int, stop: int
) -> tuple[int, list[tuple[Job, Run]]]:
    """Count the jobs' runs that are kept, and return one slice of them, newest first."""
    summary = summarize_kept(tx, jobs)
    count = summary.by_status[status] if status else summary.runs
    return count, list(islice(newest_first(tx, jobs if start < count else [], status), start, stop))


def newest_first(
    tx: Transaction, jobs: list[Job], status: RunStatus | None = None
) -> Iterator[tuple[Job, Run]]:
    since_ms = tx.now_ms - tx.policy.retention_ms
    logs = [
        zip(repeat(job), run_log.newest_first(tx, job, since_ms=since_ms, status=status))
        for job in jobs
    ]
    return heapq.merge(*logs, key=lambda pair: pair[1].id, reverse=True)


def job_of_run(tx: Transaction, agent: Agent, run_id: str) -> Job:
    """The one of the agent's jobs that has this run."""
    jobs = jobs_with_runs(tx, agent) if is_id("run", run_id) else []
    tx.prefetch(RUNS.key(run_id, job.id) for job in jobs)
    for job in load_jobs(tx, [job.id for job in jobs if run_of(tx, job, run_id)]):
        return job
    raise run_log.no_such_run(tx)
