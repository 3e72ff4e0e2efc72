"""The worker's time budgets, which depend on one another."""

LOOKAHEAD_MS = 3000
"""How far ahead of its instant work is claimed and decided."""

CLAIM_MS = LOOKAHEAD_MS + 5000
"""Others look ahead too, so a dead worker's claim is taken over after the difference."""

POLL_MS = 100
"""How often a worker looks for what other processes wrote, and rereads the wall clock."""

PLAN_FRESH_MS = 5500
"""A decision not committed this long after its instant is made again."""

LEAVE_WITHIN_MS = 6500
"""An attempt not sent this long after it was decided is withdrawn, and costs nothing."""

QUEUE_WITHIN_MS = 2000
"""So is one that has been committed for this long, and is still waiting for a slot."""

RECORD_WITHIN_MS = 6000
"""How long an outcome may wait while there is sending to do. A crash loses it, and it is resent."""

FOLLOW_UP_WITHIN_MS = 250
"""The same, for an outcome that leads to more work, such as a retry."""

RECORD_GRACE_MS = 3000
"""The least time that is left for recording an outcome before it counts as lost."""

LONGEST_UNLEASED_MS = 30_000
"""A request that may take longer is held under a lease, so that a dead worker is soon found."""

LEASE_MS = 15_000
"""How long a worker's word holds that such a request, or an overdue handler, is still going."""

RENEW_EVERY_MS = 4000

STOP_GRACE_MS = 5000
"""How long a worker that is stopping gives such requests to end by themselves."""


def overdue_at_ms(decided_at_ms: int, timeout_ms: int) -> int:
    """When a send with no recorded outcome counts as lost, unless its lease is renewed."""
    if timeout_ms > LONGEST_UNLEASED_MS:
        return decided_at_ms + LEASE_MS
    return decided_at_ms + LEAVE_WITHIN_MS + timeout_ms + RECORD_GRACE_MS
