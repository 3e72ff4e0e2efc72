"""For a webhook: answer a challenge, and verify a trigger. Loads no web framework and no store."""

import time

from agentcron.core.wire import receiving
from agentcron.core.wire.messages import Trigger
from agentcron.core.wire.receiving import VerificationError, answer_challenge

__all__ = [
    "Trigger",
    "VerificationError",
    "answer_challenge",
    "verify_signed_body",
    "verify_trigger",
]


def verify_trigger(
    body: bytes | str,
    headers: receiving.Headers,
    secrets: receiving.Secrets,
    *,
    now_sec: float | None = None,
) -> Trigger:
    """The trigger, if any of `secrets` signed these exact bytes within 300 s of now."""
    return receiving.verify_by_header(body, headers, secrets, _or_clock(now_sec))


def verify_signed_body(
    body: receiving.Body, secrets: receiving.Secrets, *, now_sec: float | None = None
) -> Trigger:
    """The same, for a job with `signature_in_body`. The body may be parsed or re-serialised."""
    return receiving.verify_in_body(body, secrets, _or_clock(now_sec))


def _or_clock(now_sec: float | None) -> float:
    return time.time() if now_sec is None else now_sec
