"""The worker's time budgets, which depend on one another."""

LOOKAHEAD_MS = 3000
"""How far ahead of its instant work is claimed and decided."""

CLAIM_MS = LOOKAHEAD_MS + 5000
"""Others look ahead too, so a dead worker's claim is taken over after the difference."""

POLL_MS = 100
"""How often a worker looks for what other processes wrote, and rereads the wall clock."""

PLAN_FRESH_MS = 2000
"""A decision not committed this long after its instant is made again."""

LEAVE_WITHIN_MS = 3000
"""An attempt not sent this long after it was decided is withdrawn, and costs nothing."""

RECORD_WITHIN_MS = 2000
"""How long outcomes may wait while there is sending to do."""

RECORD_GRACE_MS = 2 * RECORD_WITHIN_MS


def overdue_at_ms(decided_at_ms: int, timeout_ms: int) -> int:
    """When a send with no recorded outcome counts as lost."""
    return decided_at_ms + LEAVE_WITHIN_MS + timeout_ms + RECORD_GRACE_MS
