"""A cron expression as the local days and times that it matches in a dialect."""

import re
import unicodedata
from calendar import SATURDAY, monthrange
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Literal

from agentcron.core.base.errors import near_miss
from agentcron.core.base.instants import HOUR_MS, MINUTE_MS
from agentcron.core.schedules.days_off import DaysOff
from agentcron.core.schedules.fields import (
    DAY,
    FIELDS,
    HOUR,
    LAST,
    MINUTE,
    MONTH,
    WEEKDAY,
    BadExpression,
    expand,
)

Dialect = Literal["job", "named"]

MAX_EXPRESSION_LENGTH = 200
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_UNRESTRICTED = ("*", "*/1")
_FOREIGN_CHARACTER = re.compile(r"[^!-~\s]|['\"`]")


@dataclass(frozen=True, slots=True)
class Pattern:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    times_ms: tuple[int, ...]
    """Every matching time of day, in order, from midnight."""
    days: frozenset[int]
    last_day: bool
    nearest_weekdays: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    nth_weekdays: frozenset[tuple[int, int]]
    """Pairs of a week (1 to 5, or LAST) and a weekday."""
    either_day: bool
    """One of the two day fields is enough; otherwise both must match."""
    makes_up_skipped: bool
    fires_in_both_passes: bool
    days_off: DaysOff | None = None

    def times_on(self, day: date) -> tuple[int, ...]:
        return self.times_ms if self.matches(day) else ()

    def matches(self, day: date) -> bool:
        if day.month not in self.months:
            return False
        by_date = (
            day.day in self.days
            or (self.last_day and day.day == _month_length(day))
            or any(
                day.day == _nearest_weekday(day, near, self.days_off)
                for near in self.nearest_weekdays
            )
        )
        weekday = day.isoweekday() % 7
        by_weekday = (
            weekday in self.weekdays
            or ((day.day + 6) // 7, weekday) in self.nth_weekdays
            or ((LAST, weekday) in self.nth_weekdays and day.day + 7 > _month_length(day))
        )
        return (by_date or by_weekday) if self.either_day else (by_date and by_weekday)


def _month_length(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _nearest_weekday(month: date, near: int, days_off: DaysOff | None) -> int | None:
    """The business day that is nearest to `near` within the month, or the earlier of two."""
    length = _month_length(month)
    near = length if near == LAST else near
    for distance in range(length if near <= length else 0):
        for number in (near - distance, near + distance):
            if 1 <= number <= length:
                day = month.replace(day=number)
                if day.weekday() < SATURDAY and not (days_off and day in days_off):
                    return number
    return None


def split_words(expression: str) -> list[str]:
    """Lower-case ASCII words. Any kind of space divides them, as pasted text has several."""
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise BadExpression(f"must be at most {MAX_EXPRESSION_LENGTH} characters long.")
    if foreign := _FOREIGN_CHARACTER.search(expression):
        name = f"U+{ord(foreign[0]):04X} {unicodedata.name(foreign[0], '')}".strip()
        raise BadExpression(
            f"contains the character {name}: retype it without quotes, "
            "in ASCII digits, letters and * , - /."
        )
    return expression.lower().split()


def split_fields(expression: str) -> list[str]:
    words = split_words(expression)
    if words and words[0].startswith("@"):
        return _expand_shorthand(words).split()
    if len(words) != len(FIELDS):
        labels = " ".join(field.label for field in FIELDS)
        raise BadExpression(
            f"needs 5 fields ({labels}), as in '0 9 * * MON-FRI', but has {len(words)}."
            + _field_count_hint(words)
        )
    return [
        word.replace("?", "*") if field in (DAY, WEEKDAY) else word
        for field, word in zip(FIELDS, words, strict=True)
    ]


@lru_cache(maxsize=1024)
def compile_pattern(expression: str, dialect: Dialect) -> Pattern:
    minute, hour, day, month, weekday = split_fields(expression)
    minutes = tuple(sorted(expand(MINUTE, minute).values))
    hours = tuple(sorted(expand(HOUR, hour).values))
    days, months, weekdays = expand(DAY, day), expand(MONTH, month), expand(WEEKDAY, weekday)
    is_job = dialect == "job"
    is_wildcard = minute.startswith("*") or hour.startswith("*")
    return Pattern(
        minutes=minutes,
        hours=hours,
        times_ms=tuple(h * HOUR_MS + m * MINUTE_MS for h in hours for m in minutes),
        days=days.values,
        last_day=days.last_day,
        nearest_weekdays=days.nearest_weekdays,
        months=months.values,
        weekdays=weekdays.values,
        nth_weekdays=weekdays.nth_weekdays,
        either_day=is_job and day not in _UNRESTRICTED and weekday not in _UNRESTRICTED,
        makes_up_skipped=is_job and not is_wildcard,
        fires_in_both_passes=is_job and is_wildcard,
    )


def _expand_shorthand(words: list[str]) -> str:
    name = words[0]
    if name == "@reboot":
        raise BadExpression("cannot be @reboot, which names no time. For one run, use run_at.")
    if name not in _SHORTHANDS:
        raise BadExpression(
            f"has the unknown shorthand {name!r}: use one of {', '.join(_SHORTHANDS)}."
            + near_miss(name, _SHORTHANDS)
        )
    if len(words) > 1:
        raise BadExpression(f"has text after {name}: remove it, or write five fields.")
    return _SHORTHANDS[name]


def _field_count_hint(words: list[str]) -> str:
    if len(words) < len(FIELDS):
        return ""
    if words[0].startswith(("tz=", "cron_tz=")):
        return " Give the zone in timezone."
    if any(word[0] in ",-" or word[-1] in ",-" for word in words):
        return " Remove the spaces inside lists and ranges."
    return " There is no field for seconds, a year or a command."
