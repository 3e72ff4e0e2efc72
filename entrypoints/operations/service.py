"""The routes that need no credential: the service's status, and the preview of a schedule."""

from agentcron.core.base.instants import parse_instant
from agentcron.core.jobs.quiet_fields import read_when
from agentcron.core.ports.store import StoreLost
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.timing import Timing
from agentcron.core.stats.health import check_health, health_without_data
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.failures import log_store_failure
from agentcron.entrypoints.operations.operation import Call, Routes
from agentcron.entrypoints.shapes.schemas.jobs import PreviewInput
from agentcron.entrypoints.shapes.views import service as views

routes = Routes()


@routes.add("getStatus", "GET /status", "public")
def get_status(tx: Transaction, call: Call) -> views.Status:
    """The time now, the scheduler's heartbeat and its punctuality over all jobs."""
    uptime_ms = call.engine.clock.monotonic_ms() - call.engine.started_monotonic_ms
    try:
        health = check_health(tx)
    except StoreLost as loss:
        log_store_failure(loss)
        health = health_without_data()
    return views.status(health, tx.now_ms, uptime_ms)


@routes.add("previewSchedule", "POST /v1/schedules/preview", "public", body=PreviewInput())
def preview_schedule(tx: Transaction, call: Call) -> views.PreviewView:
    """When a schedule would fire, in English, with warnings. Stores nothing."""
    body, after_ms = call.body, tx.now_ms
    if "after" in body:
        after_ms = parse_instant(body["after"], "after", round_down=True)
    schedule, options = read_when(body, after_ms, dialect=body["dialect"])
    timing = Timing(schedule, 0, None, None, None, options.quiet)
    timezone = body["schedule"].get("timezone")
    shown = preview(timing, after_ms=after_ms, count=body["count"], timezone=timezone)
    return views.preview_view(shown, tx.now_ms)
