"""Where jobs and their ended runs are kept."""

from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs.events import JobSaved, RunSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.ports.store import Store
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction


class JobKey(Stored):
    job_id: str


def _wake(job: Job) -> tuple[int | None, str]:
    endpoint = job.target.shown_endpoint
    return job.wake_at_ms, endpoint.lane if endpoint else job.progress.lane


JOBS = Table(
    "jobs", Job, wake=_wake, expiry=lambda job: job.expires_at_ms, ended=lambda job: job.ended_at_ms
)
RUNS = Table("runs", Run, ended=lambda run: run.final_at_ms or 0)
JOB_KEYS = Table("job-keys", JobKey)


def find_job(tx: Transaction, job_id: str) -> Job | None:
    """The job with this id, unless it is an agent's. `job_id` may be any text."""
    job = tx.get(JOBS, job_id) if is_id("job", job_id) else None
    return job if job and job.owner is None else None


def next_to_wake(store: Store, limit: int) -> list[Job]:
    """The jobs among the `limit` records that wake soonest."""
    return [JOBS.decode(it) for it in store.upcoming(limit=limit) if it.key[0] == JOBS.partition()]


def run_of(tx: Transaction, job: Job, run_id: str) -> Run | None:
    """An open run of the job, or one from its log. `run_id` may be anything that a caller sent."""
    run = next((run for run in job.progress.runs if run.id == run_id), None)
    return run or (tx.get(RUNS, run_id, scope=job.id) if is_id("run", run_id) else None)


def save_job(tx: Transaction, job: Job) -> None:
    """Write the job, and move the runs that have ended to its log.

    Open runs stay inside the job, so a dispatch is a single write.
    """
    for run in job.progress.runs:
        tx.announce(RunSaved(job, run))
        if run.status != "pending":
            tx.put(RUNS, run.id, run, scope=job.id)
    job.progress.runs = job.open_runs
    tx.announce(JobSaved(job))
    tx.put(JOBS, job.id, job)
