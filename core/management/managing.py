"""What a job's owner can do to it."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid, invalid_state
from agentcron.core.base.etags import check_condition, etag, require_condition
from agentcron.core.jobs import credentials, lifecycle
from agentcron.core.jobs.credentials import Issued
from agentcron.core.jobs.endpoints import OutgoingAuth, with_auth
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, find_job, save_job
from agentcron.core.jobs.options import no_occurrence
from agentcron.core.jobs.settings import check_signable
from agentcron.core.management import rescheduling
from agentcron.core.management.registration import JobSpec
from agentcron.core.storage.transaction import Transaction


def job_of_token(tx: Transaction, management_token: str) -> Job | None:
    job = find_job(tx, credentials.job_id_in(management_token))
    return job if job and credentials.admits(job.tokens, management_token, tx.now_ms) else None


def managed_job(tx: Transaction, job_id: str, management_token: str | None) -> Job:
    """Refuses in the same words whether or not the job exists."""
    job = job_of_token(tx, management_token or "")
    if job is None or job.id != job_id:
        raise Refusal(
            "unauthorized",
            "Send 'Authorization: Bearer <management_token>', with this job's current act_mt_… "
            "token. A deleted job has none.",
        )
    return job


def job_etag(job: Job) -> str:
    """It changes with each edit and pause, and not as the job runs."""
    return etag("job", job.id, job.edit_count)


def check_unchanged(job: Job, if_match: str | None) -> None:
    if if_match not in (None, "*"):
        require_condition(if_match)
        check_condition(if_match, job_etag(job))


def change_settings(tx: Transaction, job: Job, changes: Mapping[str, Any]) -> None:
    if "max_runs" in changes:
        _check_can_repeat(job)
        _check_not_finished(job)
        _check_above_run_count(job, changes["max_runs"])
    job.settings = replace(job.settings, **changes)
    check_signable(job.settings, job.payload_json)
    lifecycle.apply_run_limit(tx, job)
    job.edit_count += 1
    save_edit(tx, job)


def revise(tx: Transaction, job: Job, spec: JobSpec) -> None:
    """Make the job match `spec`. Its id, secrets and history stay, and so does a pause."""
    check_signable(spec.settings, spec.payload_json)
    before = JobSpec(job.schedule, job.settings, job.name, job.payload_json, job.options)
    job.name, job.payload_json, job.settings = spec.name, spec.payload_json, spec.settings
    rescheduling.reschedule(tx, job, spec.schedule, spec.options)
    lifecycle.apply_run_limit(tx, job)
    if before != JobSpec(job.schedule, job.settings, job.name, job.payload_json, job.options):
        job.edit_count += 1


def edit(tx: Transaction, job: Job, spec: JobSpec) -> None:
    """An owner's change in place."""
    if spec.settings.max_runs != job.settings.max_runs:
        # With a new schedule or new options, it may no longer be one-time or finished.
        _check_can_repeat(replace(job, schedule=spec.schedule, options=spec.options))
        if (job.schedule, job.options.bounds) == (spec.schedule, spec.options.bounds):
            _check_not_finished(job)
        _check_above_run_count(job, spec.settings.max_runs)
    is_retimed = (job.schedule, job.options.bounds) != (spec.schedule, spec.options.bounds)
    revise(tx, job, spec)
    is_bounded = spec.options.starts_at_ms or spec.options.ends_at_ms
    is_finished = job.status == "completed" and job.status_reason != lifecycle.MAX_RUNS_REACHED
    if is_retimed and is_bounded and is_finished:
        raise no_occurrence()
    save_edit(tx, job)


def set_outgoing_auth(tx: Transaction, job: Job, auth: OutgoingAuth | None) -> None:
    """For the URL in use. One that is being challenged keeps what it was given."""
    if job.endpoint is None or job.inbox:
        raise invalid("outgoing_auth", "The job has no webhook to send outgoing_auth to.")
    job.endpoint = with_auth(tx, job.endpoint, auth)
    job.edit_count += 1


def pause(tx: Transaction, job: Job, reason: str = "paused_by_owner") -> None:
    lifecycle.pause(tx, job, reason)
    save_job(tx, job)


def resume(tx: Transaction, job: Job) -> None:
    lifecycle.resume(tx, job)
    save_job(tx, job)


def delete(tx: Transaction, job: Job, reason: str = "deleted_by_owner") -> None:
    lifecycle.delete(tx, job, reason)
    if job.key is not None:
        tx.delete(JOB_KEYS, job.key)
    save_job(tx, job)


def rotate_secret(tx: Transaction, job: Job, grace_sec: int) -> Issued:
    issued = credentials.issue_secret(tx, job.secrets, grace_sec)
    save_edit(tx, job)
    return issued


def rotate_token(tx: Transaction, job: Job, grace_sec: int) -> Issued:
    issued = credentials.issue_token(tx, job.id, job.tokens, grace_sec)
    save_edit(tx, job)
    return issued


def save_edit(tx: Transaction, job: Job) -> None:
    job.updated_at_ms = tx.now_ms
    save_job(tx, job)


def _check_can_repeat(job: Job) -> None:
    if job.fires_once:
        raise invalid_state("A one-time job runs once, so its max_runs cannot be changed.")


def _check_not_finished(job: Job) -> None:
    if job.status == "completed" and job.status_reason != lifecycle.MAX_RUNS_REACHED:
        raise invalid_state(f"The job completed with {job.status_reason}. Create a new one.")


def _check_above_run_count(job: Job, max_runs: int | None) -> None:
    if max_runs is not None and max_runs <= job.run_count:
        raise invalid(
            "max_runs",
            f"max_runs must be above run_count, which is {job.run_count}, or null for no limit.",
        )
