"""The two trials, which pytest runs small and `python -m tests.kills` runs in full."""

from tests.kills.audit import audit
from tests.kills.storm import storm
from tests.kills.traffic import Traffic
from tests.support.service import eventually


def with_kills(deployment, kills):
    """What was killed, and the audit."""
    with Traffic(deployment) as traffic:
        killed = storm(deployment, traffic.receiver, kills)
        return killed, audit(deployment, traffic)


def with_no_fault(deployment, jobs):
    # On a busy machine a short timeout would be a fault, and bring a retry.
    with Traffic(deployment, timeout_ms=30_000) as traffic:
        wait_for_jobs(traffic, jobs)
        return audit(deployment, traffic)


def wait_for_jobs(traffic, count):
    """Waits, for as long as there is progress, until that many more jobs have started."""
    target = len(traffic.started) + count
    while (started := len(traffic.started)) < target:
        eventually(lambda: len(traffic.started) > started)
