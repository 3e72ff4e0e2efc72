"""Doing the work: taking triggers from an inbox, and reporting how they ended."""

from agentcron.core.base.instants import format_instant
from agentcron.core.delivery import completions
from agentcron.core.delivery.directives import read_directive
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.jobs.managing import job_with_address
from agentcron.entrypoints.operations.operation import Call, Routes
from agentcron.entrypoints.shapes.schemas import work as schemas
from agentcron.entrypoints.shapes.views import work as views

routes = Routes()


@routes.add(
    "takeTrigger",
    "POST /v1/jobs/{id}/inbox",
    "management_token",
    body=schemas.TakeInput(),
    long_polls=True,
)
def take_trigger(tx: Transaction, call: Call) -> views.Inbox:
    """Take the oldest waiting trigger, if there is one, under a lease. Then complete it."""
    job = job_with_address(tx, call, "agents:inbox")
    return shared.take_trigger(tx, call, job, [job])


@routes.add("completeRun", "POST /v1/completions/{ticket}", "public", body=schemas.Completion())
def complete_run(tx: Transaction, call: Call) -> views.Completed:
    """Report how the work ended, at a trigger's complete_url. A repeat is harmless."""
    ticket, fields = completions.read_ticket(tx, call.path["ticket"]), dict(call.body)
    verdict = fields.pop("status")
    counted = completions.complete(tx, ticket, verdict, read_directive(fields, tx.now_ms))
    return views.completed(ticket.run, counted=counted)


@routes.add(
    "renewLease", "POST /v1/completions/{ticket}/renew", "public", body=schemas.LeaseInput()
)
def renew_lease(tx: Transaction, call: Call) -> views.RenewedLease:
    """Keep a trigger from an inbox for lease_sec from now."""
    ticket = completions.read_ticket(tx, call.path["ticket"])
    return {
        "lease_expires_at": format_instant(completions.renew(tx, ticket, call.body["lease_sec"]))
    }
