"""What an API key does to all the jobs of its member."""

from collections.abc import Callable, Mapping
from itertools import islice, starmap
from typing import Any

from agentcron.core.access.authority import Caller
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.listing import owned_jobs, owned_runs, run_index
from agentcron.core.listing.owned_jobs import JobFilter
from agentcron.core.listing.owned_runs import RUN_STATUSES, RunFilter
from agentcron.core.management import keyed, owning, resending
from agentcron.core.management.requested_runs import RESENDABLE
from agentcron.core.storage.ledger import Outcome
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings, usable_targets
from agentcron.entrypoints.operations.jobs.managing import owner_of, tagged_for_owner
from agentcron.entrypoints.operations.jobs.runs import period_ms
from agentcron.entrypoints.operations.operation import (
    OWNER_BODY_LIMIT_BYTES,
    Answer,
    Call,
    Routes,
)
from agentcron.entrypoints.shapes.schemas import owned as schemas
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.views import owned as views
from agentcron.entrypoints.shapes.views.targets import target_view

routes = Routes()

_REPLAYABLE = {"headers": {"Idempotency-Key": False}}


@routes.add(
    "putJob",
    "PUT /v1/jobs/by-key/{key}",
    "api_key",
    body=schemas.PutJob(),
    query=schemas.PutQuery(),
    body_limit_bytes=OWNER_BODY_LIMIT_BYTES,
    response=views.OwnedJob,
    may_create=True,
)
def put_job(tx: Transaction, call: Call) -> Answer:
    """Create the job with this key on a declared target, or make it match. Safe to repeat."""
    member_id, key = owner_of(tx, call).holder.id, call.path["key"]
    if call.query["dry_run"] == "true":
        tx = _uncommitted(call)
    current = keyed.keyed_job(tx, key, member_id)
    wanted = keyed.declared_destination(tx, call.body["target"], member_id)
    defaults = default_settings(wanted.kind)
    spec = schemas.keyed_spec(tx, call.body, current.spec if current else None, defaults)
    job = keyed.ensure_job(tx, key, spec, wanted, member_id, watch=call.body.get("watch"))
    return tagged_for_owner(tx, job, 200 if current else 201)


@routes.add("getJobByKey", "GET /v1/jobs/by-key/{key}", "api_key", response=views.OwnedJob)
def get_job_by_key(tx: Transaction, call: Call) -> Answer:
    """The job with this key."""
    member_id = owner_of(tx, call).holder.id
    if job := keyed.keyed_job(tx, call.path["key"], member_id):
        return tagged_for_owner(tx, job)
    raise Refusal("not_found", f"This key's member has no job with the key {call.path['key']!r}.")


@routes.add("listOwnedJobs", "GET /v1/jobs", "api_key", query=schemas.JobsQuery())
def list_jobs(tx: Transaction, call: Call) -> views.OwnedJobs:
    """The member's jobs, newest first."""
    member_id, query = owner_of(tx, call).holder.id, call.query
    wanted = JobFilter(member_id, query.get("label", ()), query.get("target"), query.get("status"))
    jobs, next_cursor, _ = owned_jobs.page_of_jobs(tx, wanted, query["limit"], query.get("cursor"))
    return {"jobs": [views.owned_job(tx, job) for job in jobs], "next_cursor": next_cursor}


@routes.add(
    "adoptJob", "POST /v1/jobs/adopt", "api_key", body=schemas.Adoption(), response=views.OwnedJob
)
def adopt_job(tx: Transaction, call: Call) -> Answer:
    """Make an existing job the member's, by its management token. Safe to repeat."""
    member_id = owner_of(tx, call).holder.id
    call.query  # noqa: B018  It has no dry run, so one must not go ahead for real.
    token, key = call.body["management_token"].strip(), call.body.get("key")
    job = call.engine.transact(lambda own: owning.adopt(own, member_id, token, key))
    run_index.index_log(call.engine, job)
    return tagged_for_owner(tx, job)


@routes.add(
    "changeJobs",
    "POST /v1/jobs/bulk",
    "api_key",
    body=schemas.Bulk(),
    response=views.BulkResult,
    **_REPLAYABLE,
)
def change_jobs(tx: Transaction, call: Call) -> Answer:
    """Pause, resume or delete every job that has a label, and count those that changed."""
    caller = owner_of(tx, call)
    call.query  # noqa: B018  A filter in the URL must not be ignored.
    action, labels = call.body["action"], call.body["label"]

    def change() -> views.BulkResult:
        job_ids = owned_jobs.job_ids(_uncommitted(call), JobFilter(caller.holder.id, labels))
        return {"action": action, "count": owning.change_all(call.engine, job_ids, labels, action)}

    return _once(tx, call, caller, change)


@routes.add("listOwnedRuns", "GET /v1/runs", "api_key", query=schemas.OwnedRunsQuery())
def list_runs(tx: Transaction, call: Call) -> views.OwnedRuns:
    """The runs of the member's jobs and of the key's agents, newest first."""
    caller, limit = owner_of(tx, call), call.query["limit"]
    page = list(islice(owned_runs.newest_first(tx, caller, _run_filter(call.query)), limit + 1))
    return {
        "runs": [views.owned_run(job, run) for job, run in page[:limit]],
        "next_cursor": page[limit - 1][1].id if len(page) > limit else None,
    }


@routes.add(
    "retryRuns",
    "POST /v1/runs/retry",
    "api_key",
    status=202,
    body=schemas.Resend(),
    response=views.ResendResult,
    **_REPLAYABLE,
)
def retry_runs(tx: Transaction, call: Call) -> Answer:
    """Send again the runs that match and never succeeded, oldest first and ten a second."""
    caller = owner_of(tx, call)
    # The filters of GET /v1/runs may stay in the URL. To ignore one would resend too much.
    in_url = load(schemas.Resend(), dict(call.raw_query))
    for name in sorted(in_url.keys() & call.body.keys()):
        raise invalid(name, f"Give {name} in the URL or in the body, and not in both.")
    wanted, takes_any = _run_filter(in_url | call.body), "status" in in_url | call.body

    def resend() -> views.ResendResult:
        statuses = wanted.statuses if takes_any else RESENDABLE
        found = owned_runs.newest_first(
            _uncommitted(call), caller, wanted._replace(statuses=statuses)
        )
        lost = (pair for pair in found if takes_any or resending.is_lost(*pair))
        chosen = starmap(resending.choose, lost)
        count, skipped = resending.resend_all(call.engine, caller.holder.id, chosen)
        return {"count": count, "skipped": skipped}

    return _once(tx, call, caller, resend)


@routes.add("listTargets", "GET /v1/targets", "api_key")
def list_targets(tx: Transaction, call: Call) -> views.UsableTargets:
    """The name and kind of each target that this key may use."""
    return {"targets": list(map(target_view, usable_targets(tx, owner_of(tx, call).holder.id)))}


def _run_filter(given: Mapping[str, Any]) -> RunFilter:
    statuses = [given["status"]] if "status" in given else RUN_STATUSES
    return RunFilter(given.get("label", ()), statuses, *period_ms(given), given.get("cursor"))


def _uncommitted(call: Call) -> Transaction:
    """A transaction whose reads are no condition of the call, and whose writes are dropped."""
    return call.engine.begin(call.engine.clock.now_ms())


def _once(tx: Transaction, call: Call, caller: Caller, act: Callable[[], object]) -> Answer:
    """Do work that commits in batches of its own. `tx` only keeps its receipt."""
    return call.once(tx, caller.ledger_namespace, lambda: Outcome(call.operation.status, act()))
