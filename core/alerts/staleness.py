"""One alert when the workers' heartbeat stops, and one when it is back."""

from agentcron.core.alerts.outbox import raise_alert
from agentcron.core.base.instants import SECOND_MS, format_instant
from agentcron.core.ports.clock import Clock
from agentcron.core.stats.health import scheduler_state
from agentcron.core.stats.heartbeat import last_heartbeat
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

WITNESS_MS = 5 * SECOND_MS


class StaleIncident(Stored):
    alert_id: str
    last_beat_ms: int | None


INCIDENTS = Table("alert-incidents", StaleIncident)
_NAME = "stale"


class Witness:
    """How long this process has itself seen the heartbeat stand still.

    Age alone would raise false alarms: when the whole service starts, when a laptop wakes, when
    the store comes back, and when this machine's clock differs from the worker's.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._beat_ms: int | None = None
        self._since_ms: int | None = None

    def still_for_ms(self, beat_ms: int | None) -> int:
        if self._since_ms is None or beat_ms != self._beat_ms:
            self._beat_ms, self._since_ms = beat_ms, self._clock.monotonic_ms()
        return self._clock.monotonic_ms() - self._since_ms

    def forget(self) -> None:
        self._since_ms = None


def review_heartbeat(tx: Transaction, witness: Witness) -> None:
    incident = tx.get(INCIDENTS, _NAME)
    heartbeat = last_heartbeat(tx)
    beat_ms = heartbeat.at_ms if heartbeat else None
    state = scheduler_state(tx, heartbeat)
    if state == "ok":
        witness.forget()
        if incident and beat_ms != incident.last_beat_ms:
            tx.delete(INCIDENTS, _NAME)
            text = "The scheduler has recovered: a worker is running."
            raise_alert(tx, "scheduler_recovered", text, stale_alert_id=incident.alert_id)
        return
    # With no heartbeat yet, the first worker gets as long to start as any other gets to beat.
    patience_ms = WITNESS_MS + (0 if heartbeat else tx.policy.stale_after_sec * SECOND_MS)
    if witness.still_for_ms(beat_ms) >= patience_ms and incident is None:
        beat_at = None if beat_ms is None else format_instant(beat_ms)
        since = f"since {beat_at}" if beat_at else "yet"
        text = f"The scheduler is stale: no worker has run {since}, so nothing is being sent."
        alert = raise_alert(tx, "scheduler_stale", text, last_heartbeat_at=beat_at)
        tx.put(INCIDENTS, _NAME, StaleIncident(alert.id, beat_ms))
