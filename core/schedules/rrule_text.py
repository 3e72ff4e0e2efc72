"""The text of an RFC 5545 recurrence rule, checked and taken apart.

dateutil's reader is not used, as it takes values that never match, looks zones up in the operating
system, and keeps what it read private.
"""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from agentcron.core.base.errors import near_miss
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.recurrence import Unit
from agentcron.core.schedules.typed_text import plain

MAX_RRULE_LENGTH = 500

_UNITS: dict[str, Unit] = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
_WEEKDAYS = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")
# Where the lowest is negative, a number counts from either end, and 0 means nothing.
_NUMBERS = {
    "INTERVAL": (1, 1_000_000),
    "COUNT": (1, 1_000_000),
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "UNTIL", "BYDAY", "WKST", *_NUMBERS)
_DTSTART = re.compile(
    r'DTSTART(?:;VALUE=DATE(?:-TIME)?|;TZID="?(?P<zone>[^:;"]+)"?)*[:=](?P<time>[\w:-]*)', re.I
)
_WEEKDAY = re.compile(rf"([+-]?[1-9][0-9]?)?({'|'.join(_WEEKDAYS)})")
_TIME = re.compile(r"[0-9]{8}(T[0-9]{4}([0-9]{2})?Z?)?")
_SPACING = "Runs are at least 60 seconds apart"


class RruleParts(NamedTuple):
    unit: Unit
    numbers: dict[str, tuple[int, ...]]
    """The parts that hold numbers, such as BYHOUR, each in order."""
    weekdays: tuple[tuple[int, int], ...]
    """Pairs of a count, which is 0 for all, and a weekday."""
    week_start: int
    start: datetime | None
    start_zone: str | None
    until: datetime | None
    """Aware if it was given in UTC."""


def split_rrule(text: str) -> RruleParts:
    if len(text) > MAX_RRULE_LENGTH:
        raise BadExpression(f"must be at most {MAX_RRULE_LENGTH} characters long.")
    # A shell leaves \n as two characters.
    text = re.sub(r"\s*([,=:;])\s*", r"\1", plain(text).replace("\\n", "\n"))
    start, start_zone = None, None
    if line := _DTSTART.search(text):
        text = f"{text[: line.start()]};{text[line.end() :]}"
        start = _time("DTSTART", line["time"].upper(), "T000000")
        start_zone = "UTC" if start.tzinfo else line["zone"]
        start = start.replace(tzinfo=None)
    parts = _parts(text.upper())
    if "COUNT" in parts and "UNTIL" in parts:
        raise BadExpression("has both COUNT and UNTIL: keep one.")
    return RruleParts(
        unit=_unit(parts.get("FREQ")),
        numbers={name: _numbers(name, parts[name]) for name in _NUMBERS if name in parts},
        weekdays=_weekdays(parts["BYDAY"]) if "BYDAY" in parts else (),
        week_start=_week_start(parts.get("WKST", "MO")),
        start=start,
        start_zone=start_zone,
        until=_time("UNTIL", parts["UNTIL"], "T235959") if "UNTIL" in parts else None,
    )


def _parts(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in re.findall(r"[^;\s]+", text.replace("RRULE:", ";", 1)):
        name, _, value = part.partition("=")
        if re.match("RRULE|DTSTART|EXRULE|EXDATE|RDATE", name):
            raise BadExpression(
                f"has {name!r}, but takes only one RRULE and one start, as in "
                "DTSTART;TZID=Europe/Berlin:20270108T090000."
            )
        if name not in _PARTS:
            raise BadExpression(f"has the unknown part {name!r}.{near_miss(name, _PARTS)}")
        if name in parts:
            raise BadExpression(f"has {name} twice: keep one, with commas between its values.")
        parts[name] = value
    return parts


def _unit(frequency: str | None) -> Unit:
    if frequency == "SECONDLY":
        raise BadExpression(f"has FREQ=SECONDLY. {_SPACING}: use MINUTELY.")
    if frequency is None or frequency not in _UNITS:
        hint = near_miss(frequency or "", _UNITS)
        raise BadExpression(f"needs a FREQ that is one of {', '.join(_UNITS)}.{hint}")
    return _UNITS[frequency]


def _numbers(name: str, value: str) -> tuple[int, ...]:
    lowest, highest = _NUMBERS[name]
    for item in value.split(","):
        is_number = re.fullmatch(r"[+-]?[0-9]+", item)
        if not (is_number and lowest <= int(item) <= highest and (int(item) or not lowest)):
            but = " other than 0" if lowest < 0 else ""
            raise BadExpression(
                f"has {item!r} in {name}: use a number from {lowest} to {highest:,}{but}."
            )
    numbers = tuple(sorted(set(map(int, value.split(",")))))
    if len(numbers) > 1 and name in ("INTERVAL", "COUNT", "BYSECOND"):
        why = f" {_SPACING}." if name == "BYSECOND" else ""
        raise BadExpression(f"has several numbers in {name}: keep one.{why}")
    return numbers


def _weekdays(value: str) -> tuple[tuple[int, int], ...]:
    found = set()
    for item in value.split(","):
        if not (match := _WEEKDAY.fullmatch(item)):
            raise BadExpression(
                f"has {item!r} in BYDAY: list days from {', '.join(_WEEKDAYS)}, each perhaps with "
                "a count, as in 1MO or -1FR."
            )
        found.add((int(match[1] or 0), _WEEKDAYS.index(match[2])))
    return tuple(sorted(found))


def _week_start(value: str) -> int:
    if value not in _WEEKDAYS:
        raise BadExpression(f"has {value!r} in WKST: use one of {', '.join(_WEEKDAYS)}.")
    return _WEEKDAYS.index(value)


def _time(name: str, value: str, time_of_a_date: str) -> datetime:
    compact = re.sub("[:-]", "", value)
    with suppress(ValueError):
        if _TIME.fullmatch(compact):
            return datetime.fromisoformat(compact if "T" in compact else compact + time_of_a_date)
    raise BadExpression(f"has {value!r} in {name}: write a time such as 20270108T090000.")
