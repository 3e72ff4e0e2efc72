"""Jobs that a trusted program declares by key. They need no challenge, and never double."""

from copy import deepcopy

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, JobKey, find_job, save_job
from agentcron.core.management import managing
from agentcron.core.management.registration import JobSpec, new_job
from agentcron.core.storage.transaction import Transaction

MAX_KEY_LENGTH = 200


def keyed_job(tx: Transaction, key: str) -> Job | None:
    is_key = isinstance(key, str) and 0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()
    if not is_key or is_id("job", key):
        raise invalid(
            "key", f"key must be 1 to {MAX_KEY_LENGTH} printable characters, and not a job's id."
        )
    entry = tx.get(JOB_KEYS, key)
    return find_job(tx, entry.job_id) if entry else None


def any_job(tx: Transaction, key_or_id: str) -> Job:
    """For a caller who is trusted with every job."""
    job = find_job(tx, key_or_id) if is_id("job", key_or_id) else keyed_job(tx, key_or_id)
    if job is None or job.status == "deleted":
        raise Refusal("not_found", f"No job has the key or id {key_or_id!r}.")
    return job


def ensure_job(tx: Transaction, key: str, spec: JobSpec, endpoint: Endpoint | None) -> Job:
    """Create the job, or make it match. If it already does, nothing is written.

    With no `endpoint`, its triggers wait in its inbox.
    """
    job = keyed_job(tx, key)
    if job is None:
        job = new_job(tx, spec)
        job.key, job.endpoint, job.inbox = key, endpoint, endpoint is None
        issue_secret(tx, job.secrets)
        lifecycle.start_schedule(tx, job)
        tx.put(JOB_KEYS, key, JobKey(job_id=job.id))
        save_job(tx, job)
        return job
    before = deepcopy(job)
    if not (endpoint and job.endpoint and job.endpoint.is_same(endpoint, tx.cipher)):
        job.endpoint = endpoint
    managing.revise(tx, job, spec)
    if job.inbox != (endpoint is None):
        job.use_inbox(endpoint is None, tx.now_ms)
    if job != before:
        managing.save_edit(tx, job)
    return job
