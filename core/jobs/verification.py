"""Proof that a caller controls a webhook: a challenge, echoed or called back."""

from typing import Literal

from agentcron.core.base.errors import Refusal, invalid_state, rate_limited
from agentcron.core.base.identifiers import digest, is_token, new_token
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.request_state import RequestState
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part
from agentcron.core.storage.transaction import Transaction

CHALLENGE_LIFETIME_MS = 15 * MINUTE_MS
RESEND_SPACING_MS = MINUTE_MS
MAX_CHALLENGES = 6

Mode = Literal["echo", "callback"]
VerificationStatus = Literal["pending", "verified", "expired", "failed"]


class Verification(Part):
    candidate: Endpoint | None
    """The endpoint being challenged. Once verified, it moves to the job."""
    mode: Mode
    challenge: Sealed
    challenges_sent: int
    requested_at_ms: int
    request: RequestState | None = None
    """Set until the challenge has been sent and answered."""
    last_result: str | None = None
    undelivered: bool = False
    verified_at_ms: int | None = None
    verified_via: Mode | None = None
    is_move: bool = False
    """The job already has its credentials."""
    superseded: "Verification | None" = None
    """That of the endpoint still in use, in case the caller goes back to it."""

    @property
    def expires_at_ms(self) -> int:
        return self.requested_at_ms + CHALLENGE_LIFETIME_MS

    @property
    def retries_left(self) -> int:
        return MAX_CHALLENGES - self.challenges_sent

    def status(self, now_ms: int) -> VerificationStatus:
        if self.verified_at_ms is not None:
            return "verified"
        if self.undelivered and not self.retries_left:
            return "failed"
        return "pending" if now_ms < self.expires_at_ms else "expired"


def new_verification(tx: Transaction, candidate: Endpoint, mode: Mode) -> Verification:
    return Verification(
        candidate=candidate,
        mode=mode,
        challenge=tx.cipher.seal(new_token("chl", tx.random)),
        challenges_sent=1,
        requested_at_ms=tx.now_ms,
        request=RequestState(due_at_ms=tx.now_ms),
    )


def renewed(tx: Transaction, verification: Verification | None) -> Verification:
    """The verification with a new challenge. The one before it stops working."""
    if verification is None or verification.candidate is None:
        raise invalid_state("No webhook is waiting to be verified, so there is nothing to re-send.")
    if not verification.retries_left:
        raise invalid_state(
            f"All {MAX_CHALLENGES} challenges have been sent. Register the webhook again."
        )
    if (wait_ms := verification.requested_at_ms + RESEND_SPACING_MS - tx.now_ms) > 0:
        raise rate_limited("Challenges go at least 60 s apart. Wait, then retry.", wait_ms=wait_ms)
    renewal = new_verification(tx, verification.candidate, verification.mode)
    renewal.challenges_sent = verification.challenges_sent + 1
    renewal.superseded, renewal.is_move = verification.superseded, verification.is_move
    return renewal


def is_challenge(tx: Transaction, verification: Verification, presented: str) -> bool:
    return is_token(presented.strip(), digest(tx.cipher.unseal(verification.challenge)))


def wrong_challenge() -> Refusal:
    return Refusal(
        "invalid_challenge",
        "That is not the challenge. Send the value from the latest url_verification request to "
        "that request's verify_url.",
    )


def challenge_expired() -> Refusal:
    return Refusal(
        "verification_expired", "The challenge has expired. Ask for a new one at the retry URL."
    )
