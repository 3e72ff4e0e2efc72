"""Which answers are retried, and after how long."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from random import Random

from agentcron.core.instants import SECOND_MS
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.transport import Reply

JITTER = (0.8, 1.2)


def is_success(reply: Reply) -> bool:
    return reply.status is not None and 200 <= reply.status < 300


def result_code(reply: Reply) -> str:
    return reply.failure or f"http_{reply.status}"


def backoff_ms(settings: DeliverySettings, failures: int, asked_ms: int, random: Random) -> int:
    """Exponential with jitter, no sooner than the receiver asked, and no later than the cap."""
    own_ms = (settings.retry_base_sec * SECOND_MS << (failures - 1)) * random.uniform(*JITTER)
    return min(max(round(own_ms), asked_ms), settings.retry_max_backoff_sec * SECOND_MS)


def retry_after_ms(header: str, now_ms: int) -> int:
    """Seconds or an HTTP date. Anything else asks for no wait."""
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
