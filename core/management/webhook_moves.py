"""Moving a job to another webhook. The verified one keeps receiving until its successor is."""

from agentcron.core.base.errors import rate_limited
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.verification import new_verification
from agentcron.core.management.admission import admit_challenge
from agentcron.core.management.managing import save_edit
from agentcron.core.storage.rate_limits import spend
from agentcron.core.storage.transaction import Transaction

MOVES_PER_MINUTE = 6


def would_change(tx: Transaction, job: Job, wanted: Endpoint) -> bool:
    verification = job.verification
    if verification is None or verification.candidate is None:
        return not (job.endpoint and job.endpoint.is_same(wanted, tx.cipher))
    is_dead_end = not verification.retries_left and verification.status(tx.now_ms) != "pending"
    return is_dead_end or not verification.candidate.is_same(wanted, tx.cipher)


def propose(tx: Transaction, job: Job, wanted: Endpoint) -> str | None:
    """Returns the job's signing secret, if this is the first that it has had.

    `wanted` brings its own outgoing_auth or none, so a stored one never goes to a new URL.
    """
    if not would_change(tx, job, wanted):
        return None
    current = job.verification
    settled = current.superseded if current and current.candidate else current
    if job.endpoint and job.endpoint.is_same(wanted, tx.cipher):
        job.verification = settled
    else:
        job.verification = new_verification(tx, wanted, "echo")
        job.verification.superseded, job.verification.is_move = settled, True
    secret = None if job.secrets else issue_secret(tx, job.secrets).plain
    save_edit(tx, job)
    return secret


def move(tx: Transaction, job: Job, wanted: Endpoint) -> None:
    """For a job, whose owner may be anyone, and so meets the limits on challenges."""
    if would_change(tx, job, wanted):
        allowance = spend(tx, f"move:{job.id}", per_minute=MOVES_PER_MINUTE)
        if not allowance.granted:
            raise rate_limited(
                f"A job's webhook can change {MOVES_PER_MINUTE} times a minute. Wait, then retry.",
                wait_ms=allowance.resets_in_ms,
            )
        propose(tx, job, wanted)
        admit_challenge(tx, job)


def disconnect(tx: Transaction, job: Job) -> None:
    job.endpoint = job.verification = None
    job.secrets = job.secrets if job.inbox else []
    save_edit(tx, job)
