"""Which answers are retried, and after how long."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from random import Random

from agentcron.core.base.instants import HOUR_MS, MINUTE_MS, SECOND_MS
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.transport import Reply

JITTER = (0.8, 1.2)
_MAX_DOUBLINGS = 20
# Those from 521 on are Cloudflare's, for an origin or a tunnel that it cannot reach.
_AWAY_STATUSES = (408, 429, 502, 503, 521, 522, 523, 530)
_AWAY_FAILURES = ("dns_error", "connection_error", "tls_error", "ssrf_blocked")


def is_success(reply: Reply) -> bool:
    return reply.status is not None and 200 <= reply.status < 300


def has_content(reply: Reply) -> bool:
    """Whether it is a success, or comes from a command that ran to its end."""
    return is_success(reply) or reply.exit_code is not None


def result_code(reply: Reply) -> str:
    if reply.exit_code is not None:
        return f"exit_{reply.exit_code}"
    return reply.failure or f"http_{reply.status}"


def backoff_ms(settings: DeliverySettings, failures: int, asked_ms: int, random: Random) -> int:
    """How long to wait before a retry: doubling, at least as long as asked, and up to the cap."""
    doublings = min(failures - 1, _MAX_DOUBLINGS)
    own_ms = (settings.retry_base_sec * SECOND_MS << doublings) * random.uniform(*JITTER)
    return min(max(round(own_ms), asked_ms), settings.retry_max_backoff_sec * SECOND_MS)


def shortest_away_wait_ms(away_for_ms: int) -> int:
    """The least wait between tries of a receiver that has been away for this long.

    However short the backoff, a day's absence adds under 200 attempts to the run.
    """
    return min(max(SECOND_MS, away_for_ms // 10), 15 * MINUTE_MS)


def resend_wait_ms(losses: int) -> int:
    """How long to wait before resending a request that has been lost this many times.

    None after one worker's death. After more, the run itself may be what kills them.
    """
    return 0 if losses <= 1 else min(SECOND_MS << min(losses, _MAX_DOUBLINGS), HOUR_MS)


def is_away(reply: Reply) -> bool:
    """Whether the receiver cannot have begun the work, so that trying again costs nothing."""
    return reply.is_unsent or reply.status in _AWAY_STATUSES or reply.failure in _AWAY_FAILURES


def retry_after_ms(header: str, now_ms: int) -> int:
    """The wait that a Retry-After header asks for, in seconds or as a date. Otherwise 0."""
    try:
        if header.strip().isdecimal():
            return int(header) * SECOND_MS
        moment = parsedate_to_datetime(header)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * SECOND_MS - now_ms
    except (ValueError, OverflowError):
        return 0


def is_retryable(reply: Reply) -> bool:
    if reply.status is None:
        return reply.failure != "ssrf_blocked"
    return reply.status in (408, 429) or reply.status >= 500
