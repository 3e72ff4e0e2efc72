"""Where jobs and their ended runs are kept."""

from agentcron.core.alerts.reports import report_trouble
from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import RETENTION_MS, Run
from agentcron.core.listing.indexing import shelve_job
from agentcron.core.stats.tallies import count_run
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction


class JobKey(Stored):
    job_id: str


def _wake(job: Job) -> tuple[int | None, str]:
    endpoint = job.shown_endpoint
    return job.wake_at_ms, endpoint.lane if endpoint else job.owner.lane if job.owner else ""


JOBS = Table("jobs", Job, wake=_wake, expiry=lambda job: job.expires_at_ms)
RUNS = Table("runs", Run, expiry=lambda run: (run.final_at_ms or 0) + RETENTION_MS)
JOB_KEYS = Table("job-keys", JobKey)


def find_job(tx: Transaction, job_id: str) -> Job | None:
    """One that stands alone, not an agent's. `job_id` may be anything that a caller sent."""
    job = tx.get(JOBS, job_id) if is_id("job", job_id) else None
    return job if job and job.owner is None else None


def save_job(tx: Transaction, job: Job) -> None:
    """Open runs stay inside the job, so a dispatch is a single write."""
    for run in job.runs:
        count_run(tx, job.id, run)
        if run.status != "pending":
            tx.put(RUNS, run.id, run, scope=job.id)
    job.runs = job.open_runs
    shelve_job(tx, job)
    report_trouble(tx, job)
    tx.put(JOBS, job.id, job)
