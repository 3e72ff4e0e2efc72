"""Times and numbers as people read them."""

import json
from collections.abc import Callable
from typing import Any

from agentcron.core.instants import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, format_instant
from agentcron.core.schedules.zones import local_time

_UNITS = (("days", DAY_MS, 2), ("h", HOUR_MS, 2), ("min", MINUTE_MS, 1))


def day(instant_ms: int, zone: str = "UTC") -> str:
    moment = local_time(zone, instant_ms)
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def clock(instant_ms: int, zone: str = "UTC") -> str:
    """With the zone's abbreviation, which tells the two passes of a repeated hour apart."""
    moment = local_time(zone, instant_ms)
    return f"{moment:%H:%M:%S %Z}" if moment.second else f"{moment:%H:%M %Z}"


def exact(instant_ms: int, zone: str = "UTC") -> str:
    moment = local_time(zone, instant_ms)
    return f"{moment:%H:%M:%S}.{instant_ms % SECOND_MS:03} {moment:%Z}"


def duration(duration_ms: int) -> str:
    for unit, unit_ms, least in _UNITS:
        if duration_ms >= least * unit_ms:
            return f"{round(duration_ms / unit_ms):,} {unit}"
    if duration_ms >= SECOND_MS:
        return f"{round(duration_ms / SECOND_MS, 1):g} s"
    return f"{duration_ms} ms"


def relative(instant_ms: int, now_ms: int) -> str:
    if not (seconds := abs(instant_ms - now_ms) // SECOND_MS):
        return "now"
    span = duration(seconds * SECOND_MS)
    return f"in {span}" if instant_ms > now_ms else f"{span} ago"


def percent(rate: float) -> str:
    """Rounded down, so that 100% means every one."""
    return f"{int(rate * 1000 + 1e-9) / 10:g}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def indented(json_text: str) -> str:
    return json.dumps(json.loads(json_text), indent=2, ensure_ascii=False)


_NAMED = (day, clock, exact, duration, relative, percent, counted, words, indented)
FILTERS: dict[str, Callable[..., Any]] = {"iso": format_instant} | {f.__name__: f for f in _NAMED}
