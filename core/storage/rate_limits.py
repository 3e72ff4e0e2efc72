"""Limits per minute, shared by every process."""

from typing import NamedTuple

from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.ports.store import Tally
from agentcron.core.storage.transaction import Transaction

_PARTITION = "rates"


class Allowance(NamedTuple):
    granted: bool
    remaining: int
    resets_in_ms: int


def spend(tx: Transaction, subject: str, *, per_minute: int) -> Allowance:
    """Take one from this minute's allowance, if there is one left and `tx` commits."""
    ends_at_ms = (tx.now_ms // MINUTE_MS + 1) * MINUTE_MS
    stem = f"{tx.deployment.fingerprint(subject)}/{ends_at_ms}"
    name = f"{stem}/used"
    used = tx.tallies(_PARTITION, after=stem, before=f"{stem}~").get(name, 0)
    if used < per_minute:
        # The ceiling settles races: the loser starts again, and reads that nothing is left.
        tx.add(Tally((_PARTITION, name), 1, ends_at_ms + MINUTE_MS, ceiling=per_minute))
    return Allowance(used < per_minute, max(0, per_minute - used - 1), ends_at_ms - tx.now_ms)
