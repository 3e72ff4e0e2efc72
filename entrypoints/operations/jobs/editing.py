"""Changing a job in place. Its id, secrets and history stay."""

from agentcron.core.base.errors import invalid
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.management import editing, keyed, webhook_moves
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.jobs.managing import (
    EDITING,
    job_to_edit,
    job_with_address,
    tagged,
)
from agentcron.entrypoints.operations.operation import (
    JOBS_BODY_LIMIT_BYTES,
    OWNER_BODY_LIMIT_BYTES,
    Answer,
    Call,
    Routes,
    too_large,
)
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.schemas.owned import EditOwnedJob
from agentcron.entrypoints.shapes.views.jobs import WebhookState

routes = Routes()


@routes.add(
    "editJob",
    "PATCH /v1/jobs/{id}/settings",
    "management_token",
    body=schemas.EditJob(),
    owner_body=EditOwnedJob(),
    body_limit_bytes=OWNER_BODY_LIMIT_BYTES,
    **EDITING,
)
def edit_job(tx: Transaction, call: Call) -> Answer:
    """Change any of the fields that a job is created with, except its webhook."""
    if not call.acts_as_owner and len(call.raw_body) > JOBS_BODY_LIMIT_BYTES:
        raise too_large(JOBS_BODY_LIMIT_BYTES)
    job = job_to_edit(tx, call)
    if "target" in call.body:
        keyed.retarget(tx, job, call.body["target"])
    if "outgoing_auth" in call.body:
        editing.set_outgoing_auth(tx, job, schemas.outgoing_auth(call.body))
    spec = schemas.edited_spec(tx, call.body, job.spec)
    editing.check_timeout(job, spec)
    editing.edit(tx, job, spec)
    return tagged(tx, call, job)


@routes.add("moveWebhook", "PUT /v1/jobs/{id}/webhook", "management_token", body=schemas.MoveJob())
def move_webhook(tx: Transaction, call: Call) -> WebhookState:
    """Challenge a new URL. The old one gets triggers until then, and keeps its outgoing_auth."""
    job = job_with_address(tx, call)
    given = [name for name in ("url", "webhook_url") if name in call.body]
    if len(given) != 1:
        raise invalid("url", "Give the new URL once, as url or as webhook_url.")
    auth = schemas.outgoing_auth(call.body)
    webhook_moves.move(tx, job, new_endpoint(tx, call.body[given[0]], auth, field=given[0]))
    return shared.get_webhook(tx, job)


@routes.add("getWebhook", "GET /v1/jobs/{id}/webhook", "management_token")
def get_webhook(tx: Transaction, call: Call) -> WebhookState:
    """The latest URL asked for, and how its verification stands."""
    return shared.get_webhook(tx, job_with_address(tx, call))


@routes.add("retryWebhook", "POST /v1/jobs/{id}/webhook/retry", "management_token", status=202)
def retry_webhook(tx: Transaction, call: Call) -> WebhookState:
    """Send the new URL another challenge."""
    return shared.retry_webhook(tx, job_with_address(tx, call))
