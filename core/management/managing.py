"""Finds a job by its token, pauses, resumes and deletes it, and rotates its credentials."""

from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.jobs import credentials, lifecycle
from agentcron.core.jobs.credentials import Issued
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, find_job, save_job
from agentcron.core.management.editing import save_edit
from agentcron.core.management.target_users import declared_names
from agentcron.core.storage.transaction import Transaction


def job_of_token(tx: Transaction, management_token: str) -> Job | None:
    job = find_job(tx, credentials.job_id_in(management_token))
    return (
        job if job and credentials.admits(job.access.tokens, management_token, tx.now_ms) else None
    )


def managed_job(tx: Transaction, job_id: str, management_token: str | None) -> Job:
    """The job, if the token is its own. The refusal does not tell whether the job exists."""
    job = job_of_token(tx, management_token or "")
    if job is None or job.id != job_id:
        raise Refusal(
            "unauthorized",
            "Send 'Authorization: Bearer <management_token>', with this job's current act_mt_… "
            "token. A deleted job has none.",
        )
    return job


def pause(tx: Transaction, job: Job, reason: str = "paused_by_owner") -> None:
    lifecycle.pause(tx, job, reason)
    save_job(tx, job)


def resume(tx: Transaction, job: Job) -> None:
    lifecycle.resume(tx, job)
    save_job(tx, job)


def delete(tx: Transaction, job: Job, reason: str = "deleted_by_owner") -> None:
    lifecycle.delete(tx, job, reason)
    if job.key is not None:
        tx.delete(JOB_KEYS, job.key, job.access.member_id or "")
    save_job(tx, job)


def rotate_secret(tx: Transaction, job: Job, grace_sec: int) -> Issued:
    issued = credentials.issue_secret(tx, job.target.secrets, grace_sec)
    save_edit(tx, job)
    return issued


def rotate_token(tx: Transaction, job: Job, grace_sec: int) -> Issued:
    if declared_names(job):
        raise invalid_state("A job that uses a declared target has no token. Use the API key.")
    issued = credentials.issue_token(tx, job.id, job.access.tokens, grace_sec)
    save_edit(tx, job)
    return issued
