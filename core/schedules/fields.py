"""The five cron fields, and the numbers that one list item stands for."""

import re
from typing import NamedTuple

from agentcron.core.errors import near_miss

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?")
_UNSUPPORTED = {
    r"[rh](\(.*\))?(/\d+)?": "random (R) and hashed (H) values are not supported; pick a number",
    r"(\d*|l)w": "the nearest weekday (W) is not supported; name the days",
    r"(\d|[a-z]{3})?l|l[-/]?\d+": "L only stands alone, for the last day in the day-of-month field",
    r".*\?.*": "? only fits the two day fields; use *",
    r".*#.*": "# only fits the day-of-week field, as in MON#1",
}


class BadExpression(ValueError):
    """The text continues a sentence that begins with the name of the request's field."""


class Field(NamedTuple):
    label: str
    values: range
    names: tuple[str, ...] = ()

    def expand(self, item: str) -> list[int]:
        """The values of a lower-case item, such as `5`, `fri-mon` or `*/15`, in its own order."""
        if not item:
            raise BadExpression(f"has an empty item in its {self.label} field: remove a comma.")
        for shape, reason in _UNSUPPORTED.items():
            if re.fullmatch(shape, item):
                raise self.refusal(item, reason)
        match = _ITEM.fullmatch(item)
        if not match:
            raise self.refusal(item, "write a value (5), a range (1-5), a step (*/5) or *")
        first = self.number(match["first"]) if match["first"] else self.values[0]
        if match["last"]:
            last = self.number(match["last"])
        else:
            last = first if match["first"] and not match["step"] else self.values[-1]
        size = len(self.values)
        step = int(match["step"] or 1)
        if step == 0:
            raise self.refusal(item, "a step must be at least 1")
        if step > size:
            raise self.refusal(item, f"a step is at most {size}; for a longer one, use an interval")
        reach = last - first if first <= last else last - first + size
        start = first - self.values[0]
        return [self.values[(start + ahead) % size] for ahead in range(0, reach + 1, step)]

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
