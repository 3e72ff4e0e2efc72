"""The service's health, and the preview of a schedule."""

from importlib.metadata import version
from typing import Literal, TypedDict

from agentcron.core.base.instants import DAY_MS, HOUR_MS, SECOND_MS, format_instant
from agentcron.core.jobs.runs import ON_TIME_MS
from agentcron.core.schedules.preview import Preview
from agentcron.core.stats.health import DegradedReason, Health, SchedulerState
from agentcron.core.stats.heartbeat import Heartbeat, HostPause
from agentcron.core.stats.summary import Summary
from agentcron.core.storage.table import FORMAT_VERSION
from agentcron.entrypoints.shapes.views.common import instant

VERSION = version("agentcron")


class SchedulerView(TypedDict):
    state: SchedulerState
    last_heartbeat_at: str | None
    heartbeat_age_sec: int | None
    max_tick_gap_sec_1h: int | None


class PauseView(TypedDict):
    source: Literal["tick"]
    started_at: str
    ended_at: str
    duration_ms: int
    age_sec: int


class PausesView(TypedDict):
    last: PauseView | None
    count_1h: int
    count_24h: int


class Punctuality(TypedDict):
    runs: int
    sent: int
    missed_count: int
    on_time_rate: float | None
    success_rate: float | None
    first_delay_p50_ms: int | None
    first_delay_p95_ms: int | None
    late_count: int
    late_host_pause_count: int
    missed_host_pause_count: int


class DeliveriesView(TypedDict):
    on_time_threshold_ms: int
    last_first_delay_ms: int | None
    last_1h: Punctuality
    last_24h: Punctuality


class DatabaseView(TypedDict):
    schema_version: int


class Status(TypedDict):
    service: str
    version: str
    status: Literal["ok", "degraded"]
    degraded_reasons: list[DegradedReason]
    time: str
    uptime_sec: int
    scheduler: SchedulerView
    host_pause: PausesView
    deliveries: DeliveriesView
    db: DatabaseView


class OccurrenceView(TypedDict):
    at: str
    local: str


class PreviewView(TypedDict):
    now: str
    occurrences: list[OccurrenceView]
    description: str
    runs_per_day: float
    warnings: list[str]


def status(health: Health, now_ms: int, uptime_ms: int) -> Status:
    return {
        "service": "agentcron",
        "version": VERSION,
        "status": "degraded" if health.degraded_reasons else "ok",
        "degraded_reasons": health.degraded_reasons,
        "time": format_instant(now_ms),
        "uptime_sec": uptime_ms // SECOND_MS,
        "scheduler": _scheduler(health, now_ms),
        "host_pause": _pauses(health.heartbeat or Heartbeat(at_ms=now_ms), now_ms),
        "deliveries": {
            "on_time_threshold_ms": ON_TIME_MS,
            "last_first_delay_ms": health.last_send.delay_ms if health.last_send else None,
            "last_1h": _punctuality(health.last_1h),
            "last_24h": _punctuality(health.last_24h),
        },
        "db": {"schema_version": FORMAT_VERSION},
    }


def preview_view(preview: Preview, now_ms: int) -> PreviewView:
    return {
        "now": format_instant(now_ms),
        "occurrences": [
            {"at": format_instant(at_ms), "local": local} for at_ms, local in preview.occurrences
        ],
        "description": preview.description,
        "runs_per_day": preview.runs_per_day,
        "warnings": preview.warnings,
    }


def _scheduler(health: Health, now_ms: int) -> SchedulerView:
    heartbeat = health.heartbeat
    gap_ms = heartbeat.longest_gap_ms(now_ms - HOUR_MS) if heartbeat else None
    return {
        "state": health.scheduler,
        "last_heartbeat_at": instant(heartbeat.at_ms if heartbeat else None),
        "heartbeat_age_sec": _age_sec(heartbeat.at_ms, now_ms) if heartbeat else None,
        "max_tick_gap_sec_1h": None if gap_ms is None else round(gap_ms / SECOND_MS),
    }


def _pauses(heartbeat: Heartbeat, now_ms: int) -> PausesView:
    return {
        "last": _pause(heartbeat.pauses[-1], now_ms) if heartbeat.pauses else None,
        "count_1h": len(heartbeat.pauses_since(now_ms - HOUR_MS)),
        "count_24h": len(heartbeat.pauses_since(now_ms - DAY_MS)),
    }


def _pause(pause: HostPause, now_ms: int) -> PauseView:
    return {
        "source": "tick",
        "started_at": format_instant(pause.started_at_ms),
        "ended_at": format_instant(pause.ended_at_ms),
        "duration_ms": pause.ended_at_ms - pause.started_at_ms,
        "age_sec": _age_sec(pause.ended_at_ms, now_ms),
    }


def _punctuality(summary: Summary) -> Punctuality:
    return {
        "runs": summary.runs,
        "sent": summary.sent,
        "missed_count": summary.missed,
        "on_time_rate": summary.on_time_rate,
        "success_rate": summary.success_rate,
        "first_delay_p50_ms": summary.delay_percentile_ms(50),
        "first_delay_p95_ms": summary.delay_percentile_ms(95),
        "late_count": summary.late,
        "late_host_pause_count": summary.late_after_pause,
        "missed_host_pause_count": summary.missed_in_pause,
    }


def _age_sec(instant_ms: int, now_ms: int) -> int:
    return max(0, now_ms - instant_ms) // SECOND_MS
