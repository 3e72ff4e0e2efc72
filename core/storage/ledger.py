"""Safe retries. An accepted request leaves a receipt in the same commit as its effect."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

ANONYMOUS = "anonymous"
MAX_KEY_LENGTH = 255
MIN_ANONYMOUS_KEY_LENGTH = 32


class Outcome(NamedTuple):
    status: int
    body: Any
    etag: str | None = None


class Receipt(Stored):
    fingerprint: str
    outcome: Sealed
    expires_at_ms: int


RECEIPTS = Table("receipts", Receipt, expiry=lambda receipt: receipt.expires_at_ms)


def once(
    tx: Transaction,
    namespace: str,
    key: str | None,
    request: Sequence[object],
    act: Callable[[], Outcome],
    *,
    kept_sec: int | None = None,
) -> tuple[Outcome, bool]:
    """Act once for each key. Returns the outcome, and whether it is a replay of an earlier one.

    Check the caller's authority first. Racing retries all expect the receipt to be absent, so
    one commits, and the rest start again and find it. The policy says how long a receipt is
    kept, unless `kept_sec` does.
    """
    if key is None:
        return act(), False
    _check_key(namespace, key)
    name = tx.deployment.fingerprint(f"{namespace}\n{key}")
    fingerprint = tx.deployment.fingerprint(json.dumps(request, sort_keys=True))
    if receipt := tx.get(RECEIPTS, name):
        if receipt.fingerprint != fingerprint:
            raise Refusal(
                "idempotency_key_conflict",
                "This Idempotency-Key was used for a different request. Repeat that request "
                "exactly, If-Match included, or use a new key.",
            )
        return Outcome(*json_text.loads(tx.cipher.unseal(receipt.outcome))), True
    outcome = act()
    sealed = tx.cipher.seal(json_text.compact(outcome))
    expires_at_ms = tx.now_ms + (kept_sec or tx.policy.receipt_retention_sec) * SECOND_MS
    tx.put(RECEIPTS, name, Receipt(fingerprint, sealed, expires_at_ms))
    return outcome, False


def require_key(key: str | None) -> None:
    if key is None:
        raise Refusal(
            "idempotency_key_required",
            "Send an Idempotency-Key header: a new value, such as a UUID, for each change, and "
            "the same one when you retry it.",
        )


def _check_key(namespace: str, key: str) -> None:
    # Whoever repeats an anonymous request gets its answer, token and all.
    shortest = MIN_ANONYMOUS_KEY_LENGTH if namespace == ANONYMOUS else 1
    if not shortest <= len(key) <= MAX_KEY_LENGTH:
        raise invalid(
            "Idempotency-Key",
            f"Idempotency-Key must have {shortest} to {MAX_KEY_LENGTH} characters here. "
            "A random UUID will do.",
        )
