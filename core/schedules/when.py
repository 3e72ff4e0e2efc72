"""Tells apart the three things that a schedule written as one string can be."""

import re
from collections.abc import Callable
from typing import Any

_RRULE = re.compile(r"freq\s*=|rrule\s*:|dtstart\s*[:;=]", re.IGNORECASE)
_NUMBERS = r"(?!\d{4}-)\d[\d,/-]*(?<!,)"
# Wider than valid cron, so that a mistyped expression is refused as one. No phrase has a * or an @
# before a word, or opens with two bare numbers.
_CRON = re.compile(
    rf"\*|\s\?|^\W*(@[a-z]|cron\(|(cron_)?tz=|{_NUMBERS}(\s+{_NUMBERS}(\s|$)|$)|$)", re.IGNORECASE
)
_START_WITH_ZONE = re.compile(r"dtstart\s*(;[^:]*tzid|(;[^:]*)?[:=]\s*[\dt:-]+z)", re.IGNORECASE)


def zoned_fields(when: str, timezone: Any, usual_zone: Callable[[], str]) -> dict[str, Any]:
    """With `timezone`, or else the usual zone, unless it is an RRULE whose DTSTART names one."""
    if not timezone and _START_WITH_ZONE.search(when):
        return schedule_fields(when)
    return {**schedule_fields(when), "timezone": timezone or usual_zone()}


def schedule_fields(when: str) -> dict[str, str]:
    """The `schedule` object for a cron expression, a phrase or an RRULE.

    It refuses nothing: `parse_schedule` does that. Each of the three may have `timezone` beside it.
    """
    if _RRULE.search(when):
        return {"rrule": when}
    return {"cron" if _CRON.search(when.strip()) else "phrase": when}
