"""The worker's side of verification: send the challenge, and read the answer."""

import json

from agentcron.core.base.identifiers import new_nonce
from agentcron.core.delivery.deadlines import overdue_at_ms
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.verification import Verification, is_challenge
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction


def start_if_due(tx: Transaction, job: Job, verification: Verification) -> str | None:
    """Returns the token that the outcome must bring."""
    if verification.send_at_ms is None or verification.send_at_ms > tx.now_ms:
        return None
    verification.send_at_ms = verification.send_token = None
    if tx.now_ms < verification.expires_at_ms:
        verification.send_token = new_nonce(tx.random)
        verification.send_at_ms = overdue_at_ms(tx.now_ms, job.settings.timeout_ms)
    return verification.send_token


def withdraw(tx: Transaction, verification: Verification) -> None:
    verification.send_at_ms, verification.send_token = tx.now_ms, None


def record_reply(tx: Transaction, job: Job, verification: Verification, reply: Reply) -> None:
    verification.send_at_ms = verification.send_token = None
    if not is_success(reply):
        verification.last_result, verification.undelivered = result_code(reply), True
    elif reply.is_whole and is_challenge(tx, verification, _echoed(reply.body)):
        lifecycle.verify(tx, job, verification, "echo")
    else:
        verification.last_result = "awaiting_callback"


def _echoed(body: bytes) -> str:
    """`{"challenge": value}`, or the value alone, as JSON or as plain text."""
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return body.decode("utf-8-sig", errors="replace")
    value = answer.get("challenge") if isinstance(answer, dict) else answer
    return value if isinstance(value, str) and value.isascii() else ""
