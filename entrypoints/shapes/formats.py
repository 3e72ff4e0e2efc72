"""Times and numbers as people read them."""

from collections.abc import Callable
from typing import Any

import msgspec

from agentcron.core.base.instants import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, format_instant
from agentcron.core.schedules.zones import local_time

NOTHING = "\N{EN DASH}"
OVERDUE_AFTER_MS = 5 * SECOND_MS


def day(instant_ms: int, zone: str = "UTC", now_ms: int | None = None) -> str:
    """Given the time now, it leaves out the present year."""
    moment = local_time(zone, instant_ms)
    is_this_year = now_ms is not None and local_time(zone, now_ms).year == moment.year
    return f"{moment:%a} {moment.day} {moment:%b}{'' if is_this_year else f' {moment.year}'}"


def clock(instant_ms: int, zone: str = "UTC") -> str:
    """With the zone's abbreviation, which tells the two passes of a repeated hour apart."""
    moment = local_time(zone, instant_ms)
    return f"{moment:%H:%M:%S %Z}" if moment.second else f"{moment:%H:%M %Z}"


def exact(instant_ms: int, zone: str = "UTC") -> str:
    moment = local_time(zone, instant_ms)
    return f"{moment:%H:%M:%S}.{instant_ms % SECOND_MS:03} {moment:%Z}"


def duration(duration_ms: int | None) -> str:
    if duration_ms is None:
        return NOTHING
    if duration_ms >= 2 * DAY_MS:
        return f"{round(duration_ms / DAY_MS):,} days"
    if duration_ms >= MINUTE_MS:
        hours, minutes = divmod(round(duration_ms / MINUTE_MS), HOUR_MS // MINUTE_MS)
        return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n)
    if duration_ms >= SECOND_MS:
        return f"{round(duration_ms / SECOND_MS, 1):g} s"
    return f"{duration_ms} ms"


def relative(instant_ms: int, now_ms: int) -> str:
    if not (seconds := abs(instant_ms - now_ms) // SECOND_MS):
        return "now"
    span = duration(seconds * SECOND_MS)
    return f"in {span}" if instant_ms > now_ms else f"{span} ago"


def overdue(due_at_ms: int, now_ms: int) -> str:
    """Empty, unless a worker should have sent it by now."""
    late_ms = now_ms - due_at_ms
    return f"{duration(late_ms)} overdue" if late_ms > OVERDUE_AFTER_MS else ""


def percent(rate: float | None) -> str:
    """Rounded down, so that 100% means every one."""
    return NOTHING if rate is None else f"{int(rate * 1000 + 1e-9) / 10:g}%"


def dollars(usd: float) -> str:
    """In cents or, below a dollar, as finely as it takes to show that it was not free."""
    whole, _, fraction = f"{usd:,.{2 if usd >= 1 else 4 if usd >= 0.001 else 6}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def visible(name: str) -> str:
    """A name of nothing but blanks and invisible characters is spelt out, or no link would show."""
    is_blank = not any(char.isprintable() and not char.isspace() for char in name)
    return ascii(name) if is_blank else name


def indented(json_text: str) -> str:
    return msgspec.json.format(json_text, indent=2)


_NAMED = (
    day,
    clock,
    exact,
    duration,
    relative,
    overdue,
    percent,
    dollars,
    counted,
    words,
    visible,
    indented,
)
FILTERS: dict[str, Callable[..., Any]] = {"iso": format_instant} | {f.__name__: f for f in _NAMED}
