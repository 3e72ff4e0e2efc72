"""Jobs that a trusted program declares by key. They need no challenge, and never double."""

from copy import deepcopy

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.delivery.switching import switch_target
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, JobKey, find_job, save_job
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing
from agentcron.core.management.registration import new_job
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
    """The job with this key or id, for a caller who is trusted with every job."""
    job = find_job(tx, key_or_id) if is_id("job", key_or_id) else keyed_job(tx, key_or_id)
    if job is None or job.status == "deleted":
        raise Refusal("not_found", f"No job has the key or id {key_or_id!r}.")
    return job


def ensure_job(tx: Transaction, key: str, spec: Spec, kind: str, endpoint: Endpoint | None) -> Job:
    """Create the job with this kind of target, or make it match. If it does, nothing is written."""
    job = keyed_job(tx, key)
    if job is None:
        job = new_job(tx, spec)
        job.key, job.target = key, Destination(kind, endpoint)
        issue_secret(tx, job.target.secrets)
        lifecycle.start(tx, job)
        tx.put(JOB_KEYS, key, JobKey(job_id=job.id))
        save_job(tx, job)
        return job
    before, current = deepcopy(job), job.target.endpoint
    if not (endpoint and current and current.is_same(endpoint, tx.cipher)):
        job.target.endpoint = endpoint
    editing.revise(tx, job, spec)
    switch_target(tx, job, kind)
    if job != before:
        editing.save_edit(tx, job)
    return job
