"""What a member's jobs have spent, and what their watches have saved."""

from agentcron.core.management import owning
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.jobs.managing import owner_of
from agentcron.entrypoints.operations.operation import Call, Routes
from agentcron.entrypoints.shapes.schemas.owned import UsageQuery
from agentcron.entrypoints.shapes.views.usage import DailyUsage, daily_usage

routes = Routes()


@routes.add("getUsage", "GET /v1/usage", "api_key", query=UsageQuery())
def get_usage(tx: Transaction, call: Call) -> DailyUsage:
    """The tokens, cost and wake-ups saved of all the member's jobs, by day."""
    return daily_usage(tx, owner_of(tx, call).holder.id, call.query)


@routes.add("getJobUsage", "GET /v1/jobs/{id}/usage", "api_key", query=UsageQuery())
def get_job_usage(tx: Transaction, call: Call) -> DailyUsage:
    """The same for one job, with its hand-ons."""
    job = owning.owned_job(tx, owner_of(tx, call).holder.id, call.path["id"])
    return daily_usage(tx, job.id, call.query)
