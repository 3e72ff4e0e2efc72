"""Alerts that are yet to be delivered. Each is stored in the same commit as its cause."""

from collections.abc import Iterator
from typing import Literal

from agentcron.core.base.identifiers import id_floor, new_id
from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

KEPT_MS = 3 * DAY_MS

Event = Literal[
    "job_failing", "job_disabled", "occurrences_missed", "scheduler_stale", "scheduler_recovered"
]
Queue = Literal["service", "jobs"]
QUEUES: tuple[Queue, ...] = ("service", "jobs")
"""Most urgent first, so that a flood of failing jobs cannot hold up news of the scheduler."""


class Alert(Stored):
    id: str
    event: Event
    raised_at_ms: int
    text: str
    """For a chat room, where markup is live, so it holds nothing that a caller wrote."""
    details: dict[str, str | int | None]
    attempts: int = 0
    held_until_ms: int = 0
    """While one process sends it, and then while it waits for a retry."""
    last_failure: str | None = None

    @property
    def queue(self) -> Queue:
        return "jobs" if self.event.startswith("job_") else "service"

    def is_stuck(self, now_ms: int) -> bool:
        return self.last_failure is not None or now_ms - self.raised_at_ms > MINUTE_MS


ALERTS = Table("alerts", Alert, expiry=lambda alert: alert.raised_at_ms + KEPT_MS)


def raise_alert(tx: Transaction, event: Event, text: str, **details: str | int | None) -> Alert:
    """Store a new alert. It reads nothing, so it adds no conflict to a worker's batch."""
    alert_id = new_id("alert", tx.now_ms, tx.random)
    alert = Alert(alert_id, event, tx.now_ms, f"agentcron: {text}", details)
    save_alert(tx, alert)
    return alert


def save_alert(tx: Transaction, alert: Alert) -> None:
    tx.put(ALERTS, alert.id, alert, alert.queue)


def oldest_alerts(tx: Transaction) -> Iterator[Alert]:
    """The alert at the head of each queue."""
    unexpired = id_floor("alert", tx.now_ms - KEPT_MS)
    for queue in QUEUES:
        if alert := next(tx.scan(ALERTS, queue, after=unexpired, page_size=1), None):
            yield alert
