"""Requests that their client has cancelled, kept in the store so that every API process knows."""

from agentcron.core.base.errors import invalid_state, rate_limited
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.storage.rate_limits import spend
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

REMEMBERED_MS = 2 * MINUTE_MS
"""Well over the longest wait of a request."""
CANCELS_PER_MINUTE = 600


class Cancellation(Stored):
    expires_at_ms: int


CANCELLATIONS = Table("cancellations", Cancellation, expiry=lambda it: it.expires_at_ms)


def cancel(tx: Transaction, request_key: str, client_address: str) -> None:
    """Cancel a request, even one that has yet to arrive. Only its client knows `request_key`."""
    # It takes no credential, so a limit keeps strangers from filling the store.
    allowance = spend(tx, f"cancel:{client_address}", per_minute=CANCELS_PER_MINUTE)
    if not allowance.granted:
        raise rate_limited(
            f"An address can cancel {CANCELS_PER_MINUTE} requests a minute. Close the request's "
            "connection instead.",
            wait_ms=allowance.resets_in_ms,
        )
    name = tx.deployment.fingerprint(request_key)
    tx.put(CANCELLATIONS, name, Cancellation(tx.now_ms + REMEMBERED_MS))


def refuse_if_cancelled(tx: Transaction, request_key: str) -> None:
    """Refuse a request that its client has cancelled.

    The read is a condition of the commit, so a cancel that is stored first always wins.
    """
    if tx.get(CANCELLATIONS, tx.deployment.fingerprint(request_key)):
        raise invalid_state("This request was cancelled, and took nothing.")
