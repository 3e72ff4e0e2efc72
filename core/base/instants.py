"""Instants are integer Unix milliseconds inside, and ISO 8601 outside."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from agentcron.core.base.errors import invalid

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# Leaves room for the longest interval before `datetime` runs out of years.
_END = datetime(9000, 1, 1, tzinfo=UTC)
# In a query string, an unescaped "+" arrives as a space.
_OFFSET_WITHOUT_PLUS = re.compile(r"(?<=\d\d:\d\d)(:\d\d(?:\.\d+)?) (?=\d\d:?\d\d$)")


def to_datetime(instant_ms: int) -> datetime:
    return _EPOCH + instant_ms * _MILLISECOND


def from_datetime(moment: datetime) -> int:
    """The moment as an instant, rounded up so that nothing is due before it."""
    return -((_EPOCH - moment) // _MILLISECOND)


@lru_cache(maxsize=256)
def format_instant(instant_ms: int) -> str:
    second, ms = divmod(instant_ms, SECOND_MS)
    return f"{_format_second(second)}.{ms:03}Z"


@lru_cache(maxsize=256)
def _format_second(second: int) -> str:
    return to_datetime(second * SECOND_MS).isoformat().removesuffix("+00:00")


def parse_instant(text: str, field: str, *, round_down: bool = False) -> int:
    """Reads an ISO 8601 time with an offset.

    A time that something must follow, or must not pass, is rounded down to its millisecond.
    """
    moment = read_datetime(text, field)
    if moment.tzinfo is None:
        raise invalid(
            field,
            f"{field} lacks an offset. Add that of the place whose time it is, such as -05:00 or "
            "+01:00. Add Z only if the time is in UTC.",
        )
    instant_ms = checked_instant(moment, field)
    return (moment - _EPOCH) // _MILLISECOND if round_down else instant_ms


def read_datetime(text: str, field: str) -> datetime:
    """Reads an ISO 8601 time, with or without an offset."""
    try:
        return datetime.fromisoformat(_OFFSET_WITHOUT_PLUS.sub(r"\1+", text.strip().upper()))
    except ValueError:
        example = "such as 2027-01-01T09:00:00+01:00 or 2027-01-01T08:00:00Z"
        raise invalid(field, f"{field} must be an ISO 8601 time, {example}.") from None


def checked_instant(moment: datetime, field: str) -> int:
    if not _EPOCH <= moment < _END:
        raise invalid(field, f"{field} must be in the years {_EPOCH.year} to {_END.year - 1}.")
    return from_datetime(moment)
