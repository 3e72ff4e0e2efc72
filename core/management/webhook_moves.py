"""Moving a job to another webhook. The verified one keeps receiving until its successor is."""

from agentcron.core.base.errors import rate_limited
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.verification import new_verification
from agentcron.core.management.admission import admit_challenge
from agentcron.core.management.editing import save_edit
from agentcron.core.storage.rate_limits import spend
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.webhook import forget_webhook

MOVES_PER_MINUTE = 6


def would_change(tx: Transaction, job: Job, wanted: Endpoint) -> bool:
    verification = job.target.verification
    if verification is None or verification.candidate is None:
        return not (job.target.endpoint and job.target.endpoint.is_same(wanted, tx.cipher))
    is_dead_end = not verification.retries_left and verification.status(tx.now_ms) != "pending"
    return is_dead_end or not verification.candidate.is_same(wanted, tx.cipher)


def propose(tx: Transaction, job: Job, wanted: Endpoint) -> str | None:
    """Challenge `wanted`. Returns the job's signing secret, if this is the first that it has had.

    `wanted` brings its own outgoing_auth or none, so a stored one never goes to a new URL.
    """
    if not would_change(tx, job, wanted):
        return None
    current = job.target.verification
    settled = current.superseded if current and current.candidate else current
    if job.target.endpoint and job.target.endpoint.is_same(wanted, tx.cipher):
        job.target.verification = settled
    else:
        job.target.verification = new_verification(tx, wanted, "echo")
        job.target.verification.superseded, job.target.verification.is_move = settled, True
    secret = None if job.target.secrets else issue_secret(tx, job.target.secrets).plain
    save_edit(tx, job)
    return secret


def move(tx: Transaction, job: Job, wanted: Endpoint) -> None:
    """Like `propose`, within the limits on challenges, since a job's owner may be anyone."""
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
    forget_webhook(job.target)
    save_edit(tx, job)
