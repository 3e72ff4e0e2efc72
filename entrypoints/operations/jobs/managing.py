"""Managing a job, with its management token or its owner's API key."""

from agentcron.core.access.authority import Caller, Scope
from agentcron.core.access.job_owners import job_owner
from agentcron.core.base.errors import invalid
from agentcron.core.jobs.job import Job
from agentcron.core.management import editing, managing, owning
from agentcron.core.management.condition import condition_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.operation import Answer, Call, Routes
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.views import jobs as views
from agentcron.entrypoints.shapes.views.owned import OwnedJob, owned_job

routes = Routes()

_JOB = views.JobView | OwnedJob
EDITING = {"response": _JOB, "headers": {"If-Match": False}}


def owner_of(tx: Transaction, call: Call, scope: Scope | None = None) -> Caller:
    """The member who is calling. By default a GET needs agents:read, and the rest agents:manage."""
    usual: Scope = "agents:read" if call.operation.method == "GET" else "agents:manage"
    return job_owner(tx, call.api_key, scope or usual)


def managed_job(tx: Transaction, call: Call, scope: Scope | None = None) -> Job:
    if not call.acts_as_owner:
        return managing.managed_job(tx, call.path["id"], call.bearer)
    job = owning.owned_job(tx, owner_of(tx, call, scope).holder.id, call.path["id"])
    if call.operation.method not in ("GET", "DELETE"):
        owning.require_started(job)
    return job


def job_with_address(tx: Transaction, call: Call, scope: Scope | None = None) -> Job:
    """The job, for a route about its own webhook, inbox or secret."""
    job = managed_job(tx, call, scope)
    editing.require_own_address(job)
    return job


def job_to_edit(tx: Transaction, call: Call) -> Job:
    job = managed_job(tx, call)
    editing.check_unchanged(job, call.header("If-Match"))
    return job


def tagged_for_owner(tx: Transaction, job: Job, status: int = 200) -> Answer:
    return Answer(status, owned_job(tx, job), {"ETag": editing.job_etag(job)})


def tagged(tx: Transaction, call: Call, job: Job) -> Answer:
    if call.acts_as_owner:
        return tagged_for_owner(tx, job)
    return Answer(200, views.job_view(tx, job), {"ETag": editing.job_etag(job)})


@routes.add("getJob", "GET /v1/jobs/{id}", "management_token", response=_JOB)
def get_job(tx: Transaction, call: Call) -> Answer:
    """A job's settings, status and next run."""
    return tagged(tx, call, managed_job(tx, call))


@routes.add("getCondition", "GET /v1/jobs/{id}/condition", "management_token")
def get_condition(tx: Transaction, call: Call) -> views.ConditionView:
    """Whether the job is doing its work, why not, and when it will really run next."""
    return views.condition_view(condition_of(tx, managed_job(tx, call)))


@routes.add(
    "updateJob", "PATCH /v1/jobs/{id}", "management_token", body=schemas.UpdateJob(), **EDITING
)
def update_job(tx: Transaction, call: Call) -> Answer:
    """Change signature_in_body or max_runs. Raising max_runs restarts a job that reached it."""
    job = job_to_edit(tx, call)
    if not call.body:
        raise invalid("body", "Send signature_in_body, max_runs or both.")
    editing.change_settings(tx, job, call.body)
    return tagged(tx, call, job)


@routes.add("deleteJob", "DELETE /v1/jobs/{id}", "management_token")
def delete_job(tx: Transaction, call: Call) -> views.DeletedJob:
    """Stop the job for good, and revoke its credentials."""
    job = managed_job(tx, call)
    managing.delete(tx, job)
    return views.deleted_job(job)


@routes.add("pauseJob", "POST /v1/jobs/{id}/pause", "management_token", response=_JOB)
def pause_job(tx: Transaction, call: Call) -> Answer:
    """Stop triggers and retries until it is resumed."""
    job = managed_job(tx, call)
    managing.pause(tx, job)
    return tagged(tx, call, job)


@routes.add("resumeJob", "POST /v1/jobs/{id}/resume", "management_token", response=_JOB)
def resume_job(tx: Transaction, call: Call) -> Answer:
    """Restart a paused or disabled job at its next occurrence. An overdue one-time job fires."""
    job = managed_job(tx, call)
    managing.resume(tx, job)
    return tagged(tx, call, job)


@routes.add(
    "rotateSecret",
    "POST /v1/jobs/{id}/rotate-secret",
    "management_token",
    body=schemas.RotateSecret(),
)
def rotate_secret(tx: Transaction, call: Call) -> views.RotatedSecret:
    """A new hmac_secret, shown once. During the grace, both secrets sign."""
    return shared.rotate_secret(tx, call, job_with_address(tx, call))


@routes.add(
    "rotateToken", "POST /v1/jobs/{id}/rotate-token", "management_token", body=schemas.RotateToken()
)
def rotate_token(tx: Transaction, call: Call) -> views.RotatedToken:
    """A new management_token, shown once. The old one stops after the grace."""
    job = managed_job(tx, call)
    issued = managing.rotate_token(tx, job, call.body["grace_sec"])
    return {**views.rotation(job, issued, tx.now_ms), "management_token": issued.plain}
