"""Jobs that a trusted program declares by key. They need no challenge, and never double."""

from collections.abc import Mapping
from copy import deepcopy

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.delivery.interfaces import extensions_of
from agentcron.core.delivery.switching import switch_target
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, JobKey, find_job
from agentcron.core.jobs.settings import JOBS_API_DEFAULTS, with_new_defaults
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing
from agentcron.core.management.registration import new_job
from agentcron.core.management.watching import set_watch
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings, usable_target
from agentcron.core.targets.webhook import WEBHOOK

MAX_KEY_LENGTH = 200


def keyed_job(tx: Transaction, key: str, member_id: str | None = None) -> Job | None:
    """The job under this key. Each member has keys of their own, and so has the program."""
    is_key = isinstance(key, str) and 0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()
    if not is_key or is_id("job", key):
        raise invalid(
            "key", f"key must be 1 to {MAX_KEY_LENGTH} printable characters, and not a job's id."
        )
    entry = tx.get(JOB_KEYS, key, member_id or "")
    return find_job(tx, entry.job_id) if entry else None


def check_owned_key(key: str, field: str) -> None:
    """A member's key ends the path of a URL, by which every command finds the job."""
    if not (key.strip(". ") and key.isprintable()) or key.endswith("/"):
        raise invalid(
            field, f"{field} must be printable and more than dots, and cannot end with a /."
        )


def any_job(tx: Transaction, key_or_id: str) -> Job:
    """The job with this key or id, for a caller who is trusted with every job."""
    job = find_job(tx, key_or_id) if is_id("job", key_or_id) else keyed_job(tx, key_or_id)
    if job is None or job.status == "deleted":
        raise Refusal("not_found", f"No job has the key or id {key_or_id!r}.")
    return job


def declared_destination(tx: Transaction, name: str, member_id: str | None) -> Destination:
    """Where a job goes that names a declared target. One that is not granted is refused."""
    return Destination(usable_target(tx, name, member_id, "target").kind, name)


def ensure_job(
    tx: Transaction,
    key: str,
    spec: Spec,
    wanted: Destination,
    member_id: str | None = None,
    *,
    watch: Mapping[str, str] | None = None,
) -> Job:
    """Create the job, or make it match. If it already does, nothing is written."""
    job = keyed_job(tx, key, member_id)
    if is_new := job is None:
        job = new_job(tx, spec)
        job.key, job.access.member_id = key, member_id
        editing.check_hand_ons(tx, job, spec, None)
        lifecycle.start(tx, job)
        tx.put(JOB_KEYS, key, JobKey(job_id=job.id), member_id or "")
    assert job
    before = deepcopy(job)
    if not is_new:
        editing.revise(tx, job, spec)
    _point_at(tx, job, wanted)
    set_watch(tx, job, watch)
    if not (wanted.name or job.target.secrets):
        issue_secret(tx, job.target.secrets)
    if is_new or job != before:
        editing.save_edit(tx, job)
    return job


def retarget(tx: Transaction, job: Job, name: str) -> None:
    """Give a member's job this declared target. Settings at their defaults take the new kind's."""
    assert job.access.member_id  # With none, every target would be allowed.
    wanted = declared_destination(tx, name, job.access.member_id)
    has_own_webhook = job.target.name is None and job.target.kind == WEBHOOK
    old = JOBS_API_DEFAULTS if has_own_webhook else default_settings(job.target.kind)
    job.spec.settings = with_new_defaults(job.spec.settings, old, default_settings(wanted.kind))
    _point_at(tx, job, wanted)


def _point_at(tx: Transaction, job: Job, wanted: Destination) -> None:
    current = job.target.endpoint
    if not (wanted.endpoint and current and current.is_same(wanted.endpoint, tx.cipher)):
        job.target.endpoint = wanted.endpoint
    if job.target.name != wanted.name:
        job.target.name, job.progress.lane = wanted.name, ""
        job.target.named_at_ms = tx.now_ms if job.progress.has_had_runs else 0
        job.progress.edit_count += 1
    if wanted.name and job.access.member_id:
        # An adopted job's challenge, if it were answered, would give it an address again.
        job.target.verification, job.target.secrets = None, []
    switch_target(tx, job, wanted.kind)
    extensions_of(tx).owner_of(tx, job)  # It notes a declared target's lane.
