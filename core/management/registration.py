"""Takes a job from its request, through its challenge, to its credentials."""

from typing import Literal, NamedTuple

from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.base.identifiers import digest, is_token, new_id, new_token
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.credentials import issue_secret, issue_token
from agentcron.core.jobs.endpoints import OutgoingAuth, new_endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import find_job, save_job
from agentcron.core.jobs.options import no_occurrence
from agentcron.core.jobs.settings import check_signable
from agentcron.core.jobs.spec import Spec
from agentcron.core.jobs.verification import (
    Mode,
    Verification,
    challenge_expired,
    is_challenge,
    new_verification,
    renewed,
    wrong_challenge,
)
from agentcron.core.management import admission
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets import challenges
from agentcron.core.targets.inbox import INBOX

CredentialsState = Literal[
    "issued_in_this_response", "already_issued", "expired", "not_yet_verified"
]


class Credentials(NamedTuple):
    hmac_secret: str
    management_token: str


def new_job(tx: Transaction, spec: Spec) -> Job:
    check_signable(spec.settings, spec.payload_json(tx))
    job = Job(
        id=new_id("job", tx.now_ms, tx.random),
        status="pending_verification",
        created_at_ms=tx.now_ms,
        updated_at_ms=tx.now_ms,
        spec=spec,
    )
    if job.timing.next_after(tx.now_ms) is None:
        raise no_occurrence()
    return job


def register(
    tx: Transaction,
    spec: Spec,
    *,
    url: str,
    auth: OutgoingAuth | None,
    mode: Mode,
    stranger_address: str | None,
) -> tuple[Job, str]:
    """Create a job whose webhook is to be challenged. Returns it, and its setup token.

    A caller with no `stranger_address` is not limited.
    """
    job = new_job(tx, spec)
    job.target.verification = new_verification(tx, new_endpoint(tx, url, auth), mode)
    setup_token = new_token("act_st", tx.random)
    job.access.setup_token_digest = digest(setup_token)
    admission.admit_creation(tx, job, stranger_address)
    admission.admit_challenge(tx, job)
    save_job(tx, job)
    return job, setup_token


def register_inbox(
    tx: Transaction, spec: Spec, *, stranger_address: str | None
) -> tuple[Job, Credentials]:
    """Create a job with an inbox. Nothing is sent anywhere, so it needs no challenge."""
    job = new_job(tx, spec)
    job.target.kind = INBOX
    admission.admit_creation(tx, job, stranger_address)
    return job, issue_credentials(tx, job)


def job_in_setup(tx: Transaction, job_id: str, setup_token: str | None) -> Job:
    job = find_job(tx, job_id)
    if not is_token(setup_token or "", job.access.setup_token_digest if job else None) or not job:
        raise Refusal(
            "unauthorized",
            "Send 'Authorization: Bearer <setup_token>', with the act_st_… token that creating "
            "this job returned.",
        )
    return job


def resend_challenge(tx: Transaction, job: Job) -> Verification:
    job.target.verification = renewed(tx, job.target.verification)
    admission.admit_challenge(tx, job)
    save_job(tx, job)
    return job.target.verification


def answer_challenge(tx: Transaction, job: Job | None, challenge: str) -> Job:
    """Verify the webhook by callback. It may already have echoed the same challenge."""
    if (
        not job
        or not job.target.verification
        or not is_challenge(tx, job.target.verification, challenge)
    ):
        raise wrong_challenge()
    if job.target.verification.candidate:
        if tx.now_ms >= job.target.verification.expires_at_ms:
            raise challenge_expired()
        challenges.verify(tx, job, job.target.verification, "callback")
        save_job(tx, job)
    return job


def claim_credentials(tx: Transaction, job: Job) -> tuple[CredentialsState, Credentials | None]:
    """Issue the credentials if they are due, which starts the schedule."""
    if lifecycle.expire_unclaimed(tx, job):
        save_job(tx, job)
    if job.status_reason == lifecycle.CREDENTIALS_UNCLAIMED:
        return "expired", None
    if job.status == "pending_verification":
        return "not_yet_verified", None
    if job.access.claim_by_ms is None:
        return "already_issued", None
    return "issued_in_this_response", issue_credentials(tx, job)


def claim_by_callback(tx: Transaction, job: Job) -> Credentials:
    state, credentials = claim_credentials(tx, job)
    if state == "expired":
        raise Refusal(
            "verification_expired",
            "The credentials were not claimed within an hour of verification. Create a new job.",
        )
    if credentials is None:
        raise invalid_state("This job is verified, and its credentials have been issued already.")
    return credentials


def issue_credentials(tx: Transaction, job: Job) -> Credentials:
    credentials = Credentials(
        issue_secret(tx, job.target.secrets).plain, issue_token(tx, job.id, job.access.tokens).plain
    )
    lifecycle.start(tx, job)
    save_job(tx, job)
    return credentials
