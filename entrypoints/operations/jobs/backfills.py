"""Running a job's past occurrences. Only its owner may, since each can cost money."""

from agentcron.core.base.instants import parse_instant
from agentcron.core.jobs.job import Job
from agentcron.core.management import backfills, owning
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.jobs.managing import owner_of, tagged_for_owner
from agentcron.entrypoints.operations.operation import Answer, Call, Routes
from agentcron.entrypoints.shapes.schemas.owned import BackfillInput, PutQuery
from agentcron.entrypoints.shapes.views.backfills import BackfillPlan, backfill_plan
from agentcron.entrypoints.shapes.views.owned import OwnedJob

routes = Routes()


@routes.add(
    "startBackfill",
    "POST /v1/jobs/{id}/backfill",
    "api_key",
    status=202,
    body=BackfillInput(),
    query=PutQuery(),
)
def start_backfill(tx: Transaction, call: Call) -> BackfillPlan:
    """Run the past occurrences that have not succeeded, oldest first and one at a time."""
    job = _job(tx, call)
    since_ms = parse_instant(call.body["since"], "since")
    until_ms = parse_instant(call.body["until"], "until", round_down=True)
    plan = backfills.plan(tx, job, since_ms, until_ms)
    if call.query["dry_run"] != "true":
        backfills.start(tx, job, plan)
    return backfill_plan(plan)


@routes.add("stopBackfill", "DELETE /v1/jobs/{id}/backfill", "api_key", response=OwnedJob)
def stop_backfill(tx: Transaction, call: Call) -> Answer:
    """Stop the job's backfill, if one is under way. An attempt in flight finishes."""
    job = _job(tx, call)
    backfills.stop(tx, job)
    return tagged_for_owner(tx, job)


def _job(tx: Transaction, call: Call) -> Job:
    job = owning.owned_job(tx, owner_of(tx, call).holder.id, call.path["id"])
    owning.require_started(job)
    return job
