"""Sends a webhook its challenge, and reads the answer."""

import json
from typing import NamedTuple

from agentcron.core.delivery.deadlines import LONGEST_UNLEASED_MS
from agentcron.core.delivery.interfaces import Action, Owner, Uptime
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.delivery.switching import release_initial, switch_target
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.request_state import RequestState
from agentcron.core.jobs.verification import Mode, Verification, is_challenge
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.webhook import WEBHOOK, post
from agentcron.core.wire.messages import ChallengeMessage


class ChallengeRequest(NamedTuple):
    """A challenge that has yet to be answered, as a `JobRequest`."""

    job: Job
    verification: Verification
    state: RequestState
    may_begin: bool = True
    first_due_at_ms: None = None

    def timeout_ms(self, tx: Transaction) -> int:
        return min(self.job.spec.settings.timeout_ms, LONGEST_UNLEASED_MS)

    def begin(self, tx: Transaction, owner: Owner) -> Action | None:
        verification = self.verification
        if verification.candidate is None or tx.now_ms >= verification.expires_at_ms:
            verification.request = None
            return None
        challenge = tx.cipher.unseal(verification.challenge)
        message = ChallengeMessage(self.job.id, challenge, tx.link(owner.verify_path))
        return post(tx, verification.candidate, message)

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None:
        verification = self.verification
        verification.request = None
        if not is_success(reply):
            verification.last_result, verification.undelivered = result_code(reply), True
        elif reply.is_whole and is_challenge(tx, verification, _echoed(reply.body)):
            verify(tx, self.job, verification, "echo")
        else:
            verification.last_result = "awaiting_callback"

    def withdraw(self, tx: Transaction) -> None:
        pass

    def lose(self, tx: Transaction) -> int:
        return 1  # It is resent at once each time, since it expires within minutes.


def open_challenges(job: Job) -> list[ChallengeRequest]:
    verification = job.target.verification
    if verification is None or verification.request is None:
        return []
    return [ChallengeRequest(job, verification, verification.request)]


def verify(tx: Transaction, job: Job, verification: Verification, via: Mode) -> None:
    """Send the job's triggers to the webhook that has just answered its challenge."""
    job.target.endpoint, verification.candidate = verification.candidate, None
    verification.verified_at_ms, verification.verified_via = tx.now_ms, via
    verification.last_result = f"{via}_ok"
    verification.request = verification.superseded = None
    release_initial(tx, job)
    if job.owner is None:  # An agent keeps its inbox until it is told to switch.
        switch_target(tx, job, WEBHOOK)
    if job.status == "pending_verification":
        lifecycle.await_claim(tx, job)


def _echoed(body: bytes) -> str:
    """The challenge in a reply: `{"challenge": value}`, or the value alone as JSON or text."""
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return body.decode("utf-8-sig", errors="replace")
    value = answer.get("challenge") if isinstance(answer, dict) else answer
    return value if isinstance(value, str) and value.isascii() else ""
