"""A backfill: what it would run, and how far it has come."""

from typing import Literal, TypedDict

from agentcron.core.jobs.progress import Backfill
from agentcron.core.management.backfills import Plan
from agentcron.entrypoints.shapes.views.common import instant


class BackfillPlan(TypedDict):
    count: int
    skipped: int
    first: str | None
    last: str | None


class BackfillView(TypedDict):
    status: Literal["running", "finished", "stopped"]
    status_reason: str | None
    count: int
    succeeded: int
    failed: int


def backfill_plan(plan: Plan) -> BackfillPlan:
    return {
        "count": len(plan.waiting_ms),
        "skipped": plan.skipped,
        "first": instant(min(plan.waiting_ms, default=None)),
        "last": instant(max(plan.waiting_ms, default=None)),
    }


def backfill_view(it: Backfill) -> BackfillView:
    return {
        "status": "stopped" if it.stopped_by else "running" if it.is_under_way else "finished",
        "status_reason": it.stopped_by,
        "count": it.total,
        "succeeded": it.succeeded,
        "failed": it.failed,
    }
