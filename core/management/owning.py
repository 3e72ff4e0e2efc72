"""Jobs that a member owns, and manages with an API key in place of a token for each."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Literal

from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.job_repository import JOB_KEYS, JOBS, JobKey, find_job
from agentcron.core.management import editing, keyed, managing
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction

JOBS_PER_COMMIT = 25

BulkAction = Literal["pause", "resume", "delete"]

_ACTS: Mapping[BulkAction, Callable[[Transaction, Job], None]] = {
    "pause": managing.pause,
    "resume": managing.resume,
    "delete": managing.delete,
}
_CHANGED_BY: Mapping[BulkAction, tuple[JobStatus, ...]] = {
    "pause": ("active", "disabled"),
    "resume": ("paused", "disabled"),
    "delete": ("active", "paused", "disabled", "completed"),
}


def is_owned_by(job: Job, member_id: str) -> bool:
    """A hand-on runs with its member's grants, but is not theirs to see or to change."""
    return job.access.member_id == member_id and job.origin is None and job.status != "deleted"


def has_labels(job: Job, labels: Iterable[tuple[str, str]]) -> bool:
    return all(job.spec.labels.get(name) == value for name, value in labels)


def owned_job(tx: Transaction, member_id: str, job_id: str) -> Job:
    """The member's job. The refusal does not tell whether someone else has one with that id."""
    job = find_job(tx, job_id)
    if job is None or not is_owned_by(job, member_id):
        raise Refusal(
            "not_found",
            "This key's member has no job with that id. GET /v1/jobs lists those that it has, and "
            "POST /v1/jobs/adopt adds one by its management token.",
        )
    return job


def require_started(job: Job) -> None:
    """Refuse to change a job that has no secret to sign with yet."""
    if job.status == "pending_verification" or job.access.claim_by_ms is not None:
        raise invalid_state("Verify the job's webhook and claim its credentials first.")


def adopt(tx: Transaction, member_id: str, management_token: str, key: str | None) -> Job:
    """Make the token's job the member's, under `key` if one is given. A repeat changes nothing."""
    job = managing.job_of_token(tx, management_token)
    if job is None:
        raise Refusal("not_found", "No job has that management token. Give its current one.")
    if job.access.member_id not in (None, member_id):
        raise invalid_state("Another member owns this job.")
    is_named = key is not None and key != job.key
    if key is not None and is_named:
        if job.key is not None:
            raise invalid_state(f"The job already has the key {job.key!r}.")
        if keyed.keyed_job(tx, key, member_id):
            raise invalid_state(f"Another of your jobs has the key {key!r}. Choose another.")
        job.key = key
        tx.put(JOB_KEYS, key, JobKey(job_id=job.id), member_id)
    if is_named or job.access.member_id is None:
        job.access.member_id = member_id
        editing.save_edit(tx, job)
    return job


def change_all(
    engine: Engine, job_ids: Iterable[str], labels: list[tuple[str, str]], action: BulkAction
) -> int:
    """Pause, resume or delete those of the jobs that still have the labels. Count the changed."""

    def change(tx: Transaction, batch: list[str]) -> int:
        tx.prefetch(map(JOBS.key, batch))
        jobs = [job for job_id in batch if (job := tx.get(JOBS, job_id))]
        jobs = [it for it in jobs if it.status in _CHANGED_BY[action] and has_labels(it, labels)]
        for job in jobs:
            _ACTS[action](tx, job)
        return len(jobs)

    count, waiting = 0, iter(job_ids)
    while batch := list(islice(waiting, JOBS_PER_COMMIT)):
        count += engine.transact(partial(change, batch=batch))
    return count
