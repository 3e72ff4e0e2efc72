"""One alert for all the occurrences that an outage cost.

Misses are grouped by when they were due, not by when they were logged: after an outage, a slow
receiver's jobs can take hours to get their turn.
"""

from agentcron.core.alerts.outbox import KEPT_MS, raise_alert
from agentcron.core.alerts.reports import take_misses
from agentcron.core.base.instants import MINUTE_MS, SECOND_MS
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

SAME_INCIDENT_MS = 5 * MINUTE_MS
SETTLE_MS = 3 * SECOND_MS
"""The alert waits for its count to stand still this long..."""
LONGEST_WAIT_MS = 30 * SECOND_MS
"""...but no longer than this in all."""


class MissIncident(Stored):
    noticed_at_ms: int
    counted_at_ms: int
    covers_until_ms: int
    count: int = 0
    is_alerted: bool = False


INCIDENTS = Table("alert-incidents", MissIncident, expiry=lambda it: it.counted_at_ms + KEPT_MS)
_NAME = "missed"


def review_misses(tx: Transaction) -> None:
    incident = tx.get(INCIDENTS, _NAME)
    misses = take_misses(tx)
    for minute_ms, count in misses:
        if incident is None or not _includes(incident, minute_ms, tx.now_ms):
            incident = MissIncident(tx.now_ms, tx.now_ms, covers_until_ms=tx.now_ms)
        incident.count += count
        incident.counted_at_ms = tx.now_ms
        incident.covers_until_ms = max(incident.covers_until_ms, minute_ms)
    if incident is None:
        return
    is_due = not incident.is_alerted and _has_settled(incident, tx.now_ms)
    if is_due:
        incident.is_alerted = True
        raise_alert(
            tx,
            "occurrences_missed",
            f"The scheduler was down or late, and missed at least {incident.count:,} "
            f"occurrence{'' if incident.count == 1 else 's'}. Each job's runs show which.",
            missed_count=incident.count,
        )
    if misses or is_due:
        tx.put(INCIDENTS, _NAME, incident)


def _includes(incident: MissIncident, minute_ms: int, now_ms: int) -> bool:
    if not incident.is_alerted:
        return True
    # An incident from before the clock was set back would otherwise swallow all that follow.
    is_from_the_future = incident.covers_until_ms > now_ms + SAME_INCIDENT_MS
    return not is_from_the_future and minute_ms <= incident.covers_until_ms + SAME_INCIDENT_MS


def _has_settled(incident: MissIncident, now_ms: int) -> bool:
    return (
        abs(now_ms - incident.counted_at_ms) >= SETTLE_MS
        or abs(now_ms - incident.noticed_at_ms) >= LONGEST_WAIT_MS
    )
