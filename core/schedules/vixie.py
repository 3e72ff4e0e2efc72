"""The time fields of a crontab line, as a schedule that runs when Vixie cron would run it."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from agentcron.core.schedules.fields import (
    DAY,
    FIELDS,
    HOUR,
    MINUTE,
    MONTH,
    WEEKDAY,
    WEEKDAY_NAMES,
    BadExpression,
    Field,
    expand,
)
from agentcron.core.schedules.pattern import compile_pattern, split_fields, split_words

_RANGE = re.compile(r"(\w+)-(\w+)(/\d+)?")
_RANDOM = re.compile(r"(\w*)~(\w*)")


class Translation(NamedTuple):
    members: dict[str, str]
    """Those of a `schedule` object, without the zone."""
    notes: list[str]


def from_vixie(expression: str, seed: str) -> Translation:
    """`seed` settles what cron would pick at random. Raises `BadExpression`."""
    words, notes = split_words(expression), list[str]()
    if len(words) == len(FIELDS):
        words = [
            ",".join(_item(field, item, seed, notes) for item in word.split(","))
            for field, word in zip(FIELDS, words, strict=True)
        ]
    text = " ".join(words)
    minute, hour, day, month, weekday = split_fields(text)
    if not (compile_pattern(text, "job").either_day and "*" in (day[0], weekday[0])):
        return Translation({"cron": text if text.startswith("@") else text.upper()}, notes)
    notes.append("A day field starts with *, so cron needs both to match. The RRULE says that.")
    return Translation({"rrule": _both_days(minute, hour, day, month, weekday)}, notes)


def _item(field: Field, item: str, seed: str, notes: list[str]) -> str:
    if random := _RANDOM.fullmatch(item):
        low = field.number(random[1]) if random[1] else field.values[0]
        high = field.number(random[2]) if random[2] else field.values[-1]
        if low > high:
            raise field.refusal(item, "it runs backwards")
        chosen = low + zlib.crc32(f"{field.label} {seed}".encode()) % (high - low + 1)
        notes.append(f"{item} picks a {field.label} at random. Here it is always {chosen}.")
        return str(chosen)
    if span := _RANGE.fullmatch(item):
        low, high = field.number(span[1]), field.number(span[2])
        if field is WEEKDAY and (high == 7 or high == 0 < low) and span[3]:
            # Cron steps over the numbers 0 to 7, and not round a week of seven days.
            return ",".join(str(day % 7) for day in range(low, 8, int(span[3][1:]) or 1))
        if low > high and not (field is WEEKDAY and high == 0):
            raise field.refusal(item, "cron runs no range that goes backwards; write two ranges")
    start, _, step = item.partition("/")
    if step.isdigit() and int(step) > len(field.values):
        notes.append(
            f"{item} steps past the end of the {field.label} field, so cron runs only its first "
            "value. That is kept. For even gaps, write a phrase such as 'every 90 minutes'."
        )
        return f"{start}/{len(field.values)}"
    return item


def _both_days(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    minutes, days, weekdays = expand(MINUTE, minute), expand(DAY, day), expand(WEEKDAY, weekday)
    if days.last_day or days.nearest_weekdays or weekdays.nth_weekdays:
        raise BadExpression("has L, W or # beside a day field that starts with *: keep one.")
    step = 60 // len(minutes.values)
    # These keep their pace through a clock change, as a time that starts with * does.
    if minute.startswith("*") and 60 % step == 0 and minutes.values == set(range(0, 60, step)):
        parts = [f"FREQ=MINUTELY;INTERVAL={step}"]
    else:
        parts = ["FREQ=HOURLY" if hour.startswith("*") else "FREQ=DAILY"]
        parts.append(f"BYMINUTE={_listed(minutes.values)}")
    for name, field, text in (
        ("HOUR", HOUR, hour),
        ("MONTHDAY", DAY, day),
        ("MONTH", MONTH, month),
    ):
        values = expand(field, text).values
        if len(values) < len(field.values) or (field is HOUR and parts[0] == "FREQ=DAILY"):
            parts.append(f"BY{name}={_listed(values)}")
    names = [WEEKDAY_NAMES[number][:2].upper() for number in sorted(weekdays.values)]
    return ";".join([*parts, f"BYDAY={','.join(names)}"])


def _listed(values: Iterable[int]) -> str:
    return ",".join(map(str, sorted(values)))
