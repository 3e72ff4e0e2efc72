"""Who may create jobs, and how fast. Anyone can make us send a challenge, so both are limited."""

from agentcron.core.access.authority import authenticate
from agentcron.core.base.errors import Refusal, rate_limited
from agentcron.core.base.identifiers import digest, is_token
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.verification import CHALLENGE_LIFETIME_MS
from agentcron.core.storage.rate_limits import spend
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction


class Challenged(Stored):
    """Jobs that have challenged one host. Those since verified are dropped when it fills up."""

    job_ids: list[str]
    expires_at_ms: int


CHALLENGED = Table("challenged-hosts", Challenged, expiry=lambda entry: entry.expires_at_ms)


def is_trusted(tx: Transaction, bearer: str | None, api_key: str | None) -> bool:
    """Whether the caller is exempt from the limits. Refuses one who may not register at all."""
    required = tx.policy.registration_token
    if required is not None and not is_token(bearer or "", digest(required)):
        raise Refusal(
            "unauthorized",
            "This service creates jobs only for callers with its registration token. Send "
            "'Authorization: Bearer <token>'.",
        )
    if api_key is not None:
        authenticate(tx, api_key)
    return required is not None or api_key is not None


def admit_creation(tx: Transaction, job: Job, client_address: str | None) -> None:
    """Count a new job against its caller's limit. A trusted one has no `client_address`."""
    job.access.exempt_from_limits = client_address is None
    if client_address is not None and (limit := tx.policy.creates_per_minute):
        allowance = spend(tx, f"create:{client_address}", per_minute=limit)
        if not allowance.granted:
            raise rate_limited(
                f"This address has created {limit} jobs this minute, the limit set by "
                "AGENTCRON_CREATES_PER_MINUTE. Wait, then retry.",
                wait_ms=allowance.resets_in_ms,
            )


def admit_challenge(tx: Transaction, job: Job) -> None:
    limit, endpoint = (
        tx.policy.pending_per_host,
        job.target.verification and job.target.verification.candidate,
    )
    if not limit or not endpoint or job.access.exempt_from_limits or job.owner:
        return
    name = tx.deployment.fingerprint(endpoint.host)
    entry = tx.get(CHALLENGED, name)
    others = [job_id for job_id in entry.job_ids if job_id != job.id] if entry else []
    if len(others) >= limit:
        expiries = _live_challenges(tx, others)
        if len(expiries) >= limit:
            raise rate_limited(
                f"{limit} jobs are waiting for this host to answer a challenge, the limit set by "
                "AGENTCRON_PENDING_PER_HOST. Verify one, or wait until one expires.",
                wait_ms=min(expiries.values()) - tx.now_ms,
            )
        others = list(expiries)
    expires_at_ms = tx.now_ms + CHALLENGE_LIFETIME_MS
    tx.put(CHALLENGED, name, Challenged(job_ids=[*others, job.id], expires_at_ms=expires_at_ms))


def _live_challenges(tx: Transaction, job_ids: list[str]) -> dict[str, int]:
    return {
        job.id: job.target.verification.expires_at_ms
        for job in tx.peek(JOBS, job_ids)
        if job.target.verification
        and job.target.verification.candidate
        and job.target.verification.status(tx.now_ms) == "pending"
    }
