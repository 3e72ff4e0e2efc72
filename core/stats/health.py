"""Whether the service is keeping its promise."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from agentcron.core.base.instants import DAY_MS, HOUR_MS, SECOND_MS
from agentcron.core.stats.heartbeat import Heartbeat, LastSend, last_heartbeat
from agentcron.core.stats.summary import Summary, summarize_service
from agentcron.core.storage.transaction import Transaction

MAX_COUNTED_UNCLAIMED = 10_000

SchedulerState = Literal["not_started", "ok", "stale"]
DegradedReason = Literal["scheduler_stale", "late_p95", "late_last", "missed"]


@dataclass(frozen=True)
class Health:
    scheduler: SchedulerState
    degraded_reasons: list[DegradedReason]
    heartbeat: Heartbeat | None
    last_send: LastSend | None
    """If there was one in the last day."""
    last_1h: Summary
    last_24h: Summary


def health_without_data() -> Health:
    """The health to report when the store's data is gone, so that no worker can beat."""
    nothing = Summary(Counter())
    return Health("stale", ["scheduler_stale"], None, None, nothing, nothing)


def scheduler_state(tx: Transaction, heartbeat: Heartbeat | None) -> SchedulerState:
    if heartbeat is None:
        return "not_started"
    # A heartbeat from the future is as old as the clock was set back: no worker has replaced it.
    age_ms = abs(tx.now_ms - heartbeat.at_ms)
    return "stale" if age_ms > tx.policy.stale_after_sec * SECOND_MS else "ok"


def lacks_command_worker(tx: Transaction) -> bool:
    """Whether workers are running, and none of them runs commands."""
    heartbeat = last_heartbeat(tx)
    if heartbeat is None or heartbeat.commands_at_ms is None:
        return False
    is_silent = heartbeat.at_ms - heartbeat.commands_at_ms > tx.policy.stale_after_sec * SECOND_MS
    return is_silent and scheduler_state(tx, heartbeat) == "ok"


def backlog(tx: Transaction) -> int:
    """How many jobs are due and not begun, whether or not a worker has claimed them."""
    heartbeat = last_heartbeat(tx)
    held = sum(size for _, size in heartbeat.live_backlogs(tx.now_ms).values()) if heartbeat else 0
    return held + tx.count_due(limit=MAX_COUNTED_UNCLAIMED)


def check_health(tx: Transaction) -> Health:
    heartbeat = last_heartbeat(tx)
    scheduler = scheduler_state(tx, heartbeat)
    last_send = heartbeat.last_send if heartbeat else None
    if last_send and last_send.at_ms < tx.now_ms - DAY_MS:
        last_send = None
    last_1h = summarize_service(tx, "1h")
    late_ms = tx.policy.late_threshold_ms
    findings: dict[DegradedReason, bool] = {
        "scheduler_stale": scheduler != "ok",
        "late_p95": (last_1h.delay_percentile_ms(95) or 0) > late_ms,
        "late_last": last_send is not None
        and last_send.at_ms >= tx.now_ms - HOUR_MS
        and last_send.delay_ms > late_ms,
        "missed": last_1h.missed > tx.policy.allowed_misses,
    }
    reasons = [reason for reason, found in findings.items() if found]
    return Health(scheduler, reasons, heartbeat, last_send, last_1h, summarize_service(tx, "24h"))
