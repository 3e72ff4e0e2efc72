"""The five cron fields, and the values that one stands for.

croniter does the reading, but for W and the last given weekday. Each item is first checked,
so that a refusal can say what to change and croniter's own extensions stay out, and is then respelt
where croniter would take it otherwise.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from agentcron.core.base.errors import near_miss

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
LAST = -1
"""In place of a day or a week of the month: the last one."""

_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?")
_NTH_WEEKDAY = re.compile(r"(?P<weekday>\w+)#(?P<week>[1-5])")
_LAST_WEEKDAY = re.compile(r"l(\d+)|(\d+|[a-z]{3}|[a-z]+day)#?l")
_NEAREST_WEEKDAY = re.compile(r"(\d+|l)w")
_UNSUPPORTED = {
    r"[rh](\(.*\))?(/\d+)?": "random (R) and hashed (H) values are not supported; pick a number",
    r"[\d,/*-]*l?w[\dw/-]*": "W follows one day in the day-of-month field, as in 15W or LW",
    r"(\d|[a-z]{3})?l|l[-/]?\d+": (
        "L stands alone in the day-of-month field, or follows a day of the week, as in FRIL"
    ),
    r".*\?.*": "? only fits the two day fields; use *",
    r".*#.*": "# only fits the day-of-week field, as in MON#1",
}


class BadExpression(ValueError):
    """The text continues a sentence that begins with the name of the request's field."""


class Expansion(NamedTuple):
    values: frozenset[int]
    last_day: bool
    nth_weekdays: frozenset[tuple[int, int]]
    """Pairs of a week (1 to 5, or LAST) and a weekday."""
    nearest_weekdays: frozenset[int]
    """Days of the month, or LAST, that stand for the nearest day from Monday to Friday."""


class Field(NamedTuple):
    label: str
    values: range
    names: tuple[str, ...] = ()

    def normalised(self, item: str) -> str:
        """A lower-case item, such as `5`, `friday-mon` or `*/15`, as croniter must be given it."""
        if self is DAY and item == "l":
            return item
        if self is WEEKDAY and "#" in item:
            if not (nth := _NTH_WEEKDAY.fullmatch(item)):
                reason = "# joins one weekday and a week from 1 to 5 or L, as in MON#1"
                raise self.refusal(item, reason)
            return f"{self.number(nth['weekday'])}#{nth['week']}"
        if not item:
            raise BadExpression(f"has an empty item in its {self.label} field: remove a comma.")
        for shape, reason in _UNSUPPORTED.items():
            if re.fullmatch(shape, item):
                raise self.refusal(item, reason)
        match = _ITEM.fullmatch(item)
        if not match:
            raise self.refusal(item, "write a value (5), a range (1-5), a step (*/5) or *")
        bounds = [self.number(word) for word in match.group("first", "last") if word]
        size = len(self.values)
        step = int(match["step"] or 1)
        if step == 0:
            raise self.refusal(item, "a step must be at least 1")
        if step > size:
            raise self.refusal(item, f"a step is at most {size}; for a longer one, use an interval")
        # croniter reads a range that ends where it starts as the whole field. 7-0 is SUN-SUN.
        if match["last"] and (bounds[0] == bounds[1] or (self is WEEKDAY and bounds == [7, 0])):
            return str(bounds[0])
        return ("-".join(map(str, bounds)) or "*") + (f"/{step}" if match["step"] else "")

    def number(self, word: str) -> int:
        for value, name in zip(self.values, self.names, strict=False):
            if word in (name.lower(), name[:3].lower()):
                return value
        lowest = self.values[0]
        highest = 7 if self is WEEKDAY else self.values[-1]
        if word.isdigit() and lowest <= int(word) <= highest:
            return int(word)
        names = f" or a name such as {self.names[1][:3].upper()}" if self.names else ""
        reason = f"use a number from {lowest} to {highest}{names}"
        raise self.refusal(word, reason, near_miss(word, self.names))

    def refusal(self, item: str, reason: str, hint: str = "") -> BadExpression:
        return BadExpression(f"has {item.upper()!r} in its {self.label} field: {reason}.{hint}")


MINUTE = Field("minute", range(60))
HOUR = Field("hour", range(24))
DAY = Field("day-of-month", range(1, 32))
MONTH = Field("month", range(1, 13), MONTH_NAMES)
WEEKDAY = Field("day-of-week", range(7), WEEKDAY_NAMES)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)


@lru_cache(maxsize=1024)
def expand(field: Field, text: str) -> Expansion:
    """What a field's lower-case text, such as `1-5,20`, stands for."""
    # It is slow to import, and most commands read no expression.
    from croniter import croniter

    items, nearest, last_weekdays, place = [], set(), set(), FIELDS.index(field)
    for item in text.split(","):
        if field is DAY and (match := _NEAREST_WEEKDAY.fullmatch(item)):
            nearest.add(LAST if match[1] == "l" else field.number(match[1]))
        elif field is WEEKDAY and (match := _LAST_WEEKDAY.fullmatch(item)):
            last_weekdays.add((LAST, field.number(match[1] or match[2]) % 7))
        else:
            items.append(field.normalised(item))

    def alone(chosen: list[str]) -> str:
        return " ".join(",".join(chosen) if other is field else "*" for other in FIELDS)

    # croniter refuses a list that has both plain and nth weekdays.
    plain, nth = [it for it in items if "#" not in it], [it for it in items if "#" in it]
    found = croniter.expand(alone(plain))[0][place] if plain else []
    weeks = croniter.expand(alone(nth))[1] if nth else {}
    return Expansion(
        values=frozenset(value for value in field.values if value in found or "*" in found),
        last_day="l" in found,
        nth_weekdays=frozenset(
            {(int(week), day) for day in weeks for week in weeks[day]} | last_weekdays
        ),
        nearest_weekdays=frozenset(nearest),
    )
