"""A job on its way to being verified, and its credentials."""

from typing import Literal, NotRequired, TypedDict

from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.verification import Mode, Verification, VerificationStatus
from agentcron.core.management.registration import Credentials, CredentialsState
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire import signing
from agentcron.entrypoints.shapes.views.common import instant

SHOWN_ONCE = "Store this now: it is shown once."


class ChallengeLinks(TypedDict):
    mode: Mode
    status: VerificationStatus
    expires_at: str
    challenge_sent_to: str
    job_url: str
    verify_url: str
    poll_url: str
    retry_url: str


class CreatedJob(TypedDict):
    job_id: str
    status: Literal["pending_verification"]
    setup_token: str
    verification: ChallengeLinks
    next_steps: list[str]


class HeaderSignatureRecipe(TypedDict):
    header: str
    format: str
    algorithm: str
    signed_string: str


class BodySignatureRecipe(TypedDict):
    field: str
    format: str
    algorithm: str
    signed_string: str


class CredentialFields(TypedDict):
    hmac_secret: str
    management_token: str
    next_run_at: str | None
    signature: HeaderSignatureRecipe
    body_signature: NotRequired[BodySignatureRecipe]
    signature_spec_url: str
    notice: str


class IssuedCredentials(CredentialFields):
    job_id: str
    status: str


class Moved(TypedDict):
    job_id: str
    status: str


class ChallengeCount(TypedDict):
    status: VerificationStatus
    challenges_sent: int
    retries_left: int
    expires_at: str | None


class ChallengeState(ChallengeCount):
    mode: Mode
    verified_via: Mode | None
    last_result: str | None
    verified_at: str | None


class SetupState(ChallengeState):
    credentials: CredentialsState
    credentials_claim_by: str | None


class Polled(TypedDict):
    job_id: str
    status: str
    verification: SetupState


class PolledWithCredentials(Polled, CredentialFields):
    pass


class RetryResult(TypedDict):
    job_id: str
    verification: ChallengeCount


def created_job(tx: Transaction, job: Job, setup_token: str) -> CreatedJob:
    verification, endpoint = job.target.verification, job.target.shown_endpoint
    assert verification and endpoint
    job_url = tx.deployment.link(f"/v1/jobs/{job.id}")
    return {
        "job_id": job.id,
        "status": "pending_verification",
        "setup_token": setup_token,
        "verification": {
            "mode": verification.mode,
            "status": verification.status(tx.now_ms),
            "expires_at": format_instant(verification.expires_at_ms),
            "challenge_sent_to": endpoint.host,
            "job_url": job_url,
            "verify_url": f"{job_url}/verify",
            "poll_url": f"{job_url}/verification",
            "retry_url": f"{job_url}/verification/retry",
        },
        "next_steps": [
            'Your webhook is about to get a POST with {"type": "url_verification", "challenge"}.',
            'Answer it with 200 and {"challenge": "<the value>"}. Then GET poll_url with '
            "'Authorization: Bearer <setup_token>' until it returns hmac_secret and "
            "management_token.",
            'Or answer with any 2xx, and POST {"challenge": "<the value>"} to verify_url, which '
            "returns them.",
            "They are shown once, and the schedule starts when they are.",
        ],
    }


def credential_fields(tx: Transaction, job: Job, credentials: Credentials) -> CredentialFields:
    fields: CredentialFields = {
        "hmac_secret": credentials.hmac_secret,
        "management_token": credentials.management_token,
        "next_run_at": instant(job.progress.next_run_at_ms),
        "signature": {
            "header": "X-Cronjob-Signature",
            "format": "v1=<hex>[, v1=<hex>]",
            "algorithm": "HMAC-SHA256",
            "signed_string": signing.HEADER_SIGNED_STRING,
        },
        "signature_spec_url": tx.deployment.link("/llms.txt#signature"),
        "notice": "Store hmac_secret and management_token now: they are shown once.",
    }
    if job.spec.settings.signature_in_body:
        fields["body_signature"] = {
            "field": "cronjob_signature",
            "format": "{version, timestamp, delivery_id, signatures: [<hex>], signature: <hex>}",
            "algorithm": "HMAC-SHA256",
            "signed_string": signing.BODY_SIGNED_STRING,
        }
    return fields


def issued_credentials(tx: Transaction, job: Job, credentials: Credentials) -> IssuedCredentials:
    return {"job_id": job.id, "status": job.status, **credential_fields(tx, job, credentials)}


def challenge_count(verification: Verification, now_ms: int) -> ChallengeCount:
    status = verification.status(now_ms)
    return {
        "status": status,
        "challenges_sent": verification.challenges_sent,
        "retries_left": verification.retries_left,
        "expires_at": None if status == "verified" else format_instant(verification.expires_at_ms),
    }


def challenge_state(verification: Verification, now_ms: int) -> ChallengeState:
    return {
        "mode": verification.mode,
        **challenge_count(verification, now_ms),
        "verified_via": verification.verified_via,
        "last_result": verification.last_result,
        "verified_at": instant(verification.verified_at_ms),
    }


def polled(job: Job, credentials: CredentialsState, now_ms: int) -> Polled:
    assert job.target.verification
    return {
        "job_id": job.id,
        "status": job.status,
        "verification": {
            **challenge_state(job.target.verification, now_ms),
            "credentials": credentials,
            "credentials_claim_by": instant(job.access.claim_by_ms),
        },
    }
