"""Changing a job in place. Its id, secrets and history stay."""

from agentcron.core.base.errors import invalid
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.management import editing, webhook_moves
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.jobs.managing import EDITING, job_to_edit, managed_job, tagged
from agentcron.entrypoints.operations.operation import Answer, Call, Routes
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.views.jobs import WebhookState

routes = Routes()


@routes.add(
    "editJob", "PATCH /v1/jobs/{id}/settings", "management_token", body=schemas.EditJob(), **EDITING
)
def edit_job(tx: Transaction, call: Call) -> Answer:
    """Change any of the fields that a job is created with, except its webhook."""
    job = job_to_edit(tx, call)
    if "outgoing_auth" in call.body:
        editing.set_outgoing_auth(tx, job, schemas.outgoing_auth(call.body))
    editing.edit(tx, job, schemas.edited_spec(tx, call.body, job.spec))
    return tagged(tx, job)


@routes.add("moveWebhook", "PUT /v1/jobs/{id}/webhook", "management_token", body=schemas.MoveJob())
def move_webhook(tx: Transaction, call: Call) -> WebhookState:
    """Challenge a new URL. The old one gets triggers until then, and keeps its outgoing_auth."""
    job = managed_job(tx, call)
    given = [name for name in ("url", "webhook_url") if name in call.body]
    if len(given) != 1:
        raise invalid("url", "Give the new URL once, as url or as webhook_url.")
    auth = schemas.outgoing_auth(call.body)
    webhook_moves.move(tx, job, new_endpoint(tx, call.body[given[0]], auth, field=given[0]))
    return shared.get_webhook(tx, job)


@routes.add("getWebhook", "GET /v1/jobs/{id}/webhook", "management_token")
def get_webhook(tx: Transaction, call: Call) -> WebhookState:
    """The latest URL asked for, and how its verification stands."""
    return shared.get_webhook(tx, managed_job(tx, call))


@routes.add("retryWebhook", "POST /v1/jobs/{id}/webhook/retry", "management_token", status=202)
def retry_webhook(tx: Transaction, call: Call) -> WebhookState:
    """Send the new URL another challenge."""
    return shared.retry_webhook(tx, managed_job(tx, call))
