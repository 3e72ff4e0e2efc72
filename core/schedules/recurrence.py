"""The local days and times of a rule, in the terms of an RRULE.

dateutil finds the days of one year. Its own iterator is not used: that walks from the rule's start
on every call, and on to the year 9999 when nothing matches. Here the cost of a day does not depend
on the rule's age, as arithmetic says whether an interval falls on it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import MAXYEAR, date, datetime, time
from functools import lru_cache
from typing import Literal, TypeVar

from msgspec import Struct

from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.schedules.days_off import DaysOff

Unit = Literal["minute", "hour", "day", "week", "month", "year"]
_Item = TypeVar("_Item")

DAY_MINUTES = 24 * 60
BUSINESS_DAYS = (1, 2, 3, 4, 5)
UNIT_MINUTES: dict[Unit, int] = {
    "minute": 1,
    "hour": 60,
    "day": DAY_MINUTES,
    "week": 7 * DAY_MINUTES,
    "month": 31 * DAY_MINUTES,
    "year": 366 * DAY_MINUTES,
}
"""The longest that each can be."""


class Recurrence(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A day must be in each list that is not empty. Negative numbers count from the end."""

    unit: Unit
    times: tuple[int, ...]
    """Minutes from midnight, in order. None at all stands for every minute."""
    interval: int = 1
    phase: int = 0
    """The periods that run are those whose number leaves this when divided by `interval`."""
    keeps_pace: bool = False
    """Whether it follows a clock change as a wildcard cron expression does."""
    months: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    weekdays: tuple[int, ...] = ()
    """Sunday is 0. With `nth_weekdays` it makes one list."""
    nth_weekdays: tuple[tuple[int, int], ...] = ()
    positions: tuple[int, ...] = ()
    """Which of a period's matching days to keep."""
    week_start: int = 1
    days_off: DaysOff | None = None
    """Days that `positions` do not count. A job's options supply them, so they are not stored."""

    @property
    def makes_up_skipped(self) -> bool:
        return not self.keeps_pace

    @property
    def fires_in_both_passes(self) -> bool:
        return self.keeps_pace

    @property
    def minutes_of_day(self) -> Sequence[int]:
        return self.times or range(DAY_MINUTES)

    @property
    def counts_weekdays_by_month(self) -> bool:
        return self.unit == "month" or bool(self.months)

    @property
    def most_times_a_day(self) -> int:
        size = UNIT_MINUTES[self.unit]
        return max(Counter(at // size % self.interval for at in self.minutes_of_day).values())

    def period(self, day: date, minute: int = 0) -> int:
        """The number of the minute, hour, day, week, month or year that holds the time."""
        if self.unit == "year":
            return day.year
        if self.unit == "month":
            return day.year * 12 + day.month
        if self.unit == "week":
            return (day.toordinal() - self.week_start) // 7
        return (day.toordinal() * DAY_MINUTES + minute) // UNIT_MINUTES[self.unit]

    def times_on(self, day: date) -> tuple[int, ...]:
        periods_to_wait = (self.phase - self.period(day)) % self.interval
        if periods_to_wait * UNIT_MINUTES[self.unit] >= DAY_MINUTES:
            return ()
        if not _chosen_days(self, day.year) >> (day - date(day.year, 1, 1)).days & 1:
            return ()
        return _times_ms(self, periods_to_wait)


def as_grid(times: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The hours and the minutes, if the times are each of those minutes in each of those hours."""
    hours, minutes = sorted({at // 60 for at in times}), sorted({at % 60 for at in times})
    return (tuple(hours), tuple(minutes)) if len(hours) * len(minutes) == len(times) else None


@lru_cache(maxsize=256)
def _times_ms(rule: Recurrence, periods_to_wait: int) -> tuple[int, ...]:
    times, size = rule.minutes_of_day, UNIT_MINUTES[rule.unit]
    return tuple(
        at * MINUTE_MS
        for start in range(periods_to_wait * size, DAY_MINUTES, rule.interval * size)
        for at in times[bisect_left(times, start) : bisect_left(times, start + size)]
    )


@lru_cache(maxsize=4096)
def _chosen_days(rule: Recurrence, year: int) -> int:
    """A bit for each day of the year that the rule takes, its interval aside."""
    days, new_year = _matching_days(rule, year), date(year, 1, 1)
    if rule.positions:
        if rule.unit == "week":  # The first and the last may lie partly in another year.
            days = _matching_days(rule, year - 1)[-6:] + days + _matching_days(rule, year + 1)[:6]
        periods: dict[int, list[date]] = {}
        for day in days:
            if not (rule.days_off and day in rule.days_off):
                periods.setdefault(rule.period(day), []).append(day)
        days = [day for within in periods.values() for day in at_positions(within, rule.positions)]
    return sum(1 << (day - new_year).days for day in days if day.year == year)


def at_positions(items: Sequence[_Item], positions: Sequence[int]) -> list[_Item]:
    """The items that BYSETPOS picks: 1 is the first, and -1 the last."""
    size = len(items)
    return [it for n, it in enumerate(items) if n + 1 in positions or n - size in positions]


def _matching_days(rule: Recurrence, year: int) -> list[date]:
    # It is slow to import, and most commands read no rule.
    from dateutil import rrule

    plain = [rrule.weekday((day - 1) % 7) for day in rule.weekdays]
    nth = [rrule.weekday((day - 1) % 7, n) for n, day in rule.nth_weekdays]
    # Given both kinds of weekday at once, dateutil wants a day to be of both.
    kinds = [kind for kind in (plain, nth) if kind] or [list(rrule.weekdays)]
    found = (
        rrule.rrule(
            rrule.YEARLY,
            dtstart=datetime.combine(date(year, 1, 1), time()),
            interval=MAXYEAR,  # It stops after this year, even if nothing matches.
            wkst=(rule.week_start - 1) % 7,
            bymonth=rule.months or (range(1, 13) if rule.counts_weekdays_by_month else None),
            byweekno=rule.weeks or None,
            byyearday=rule.year_days or None,
            bymonthday=rule.month_days or None,
            byweekday=weekdays,
        )
        for weekdays in kinds
    )
    return sorted({moment.date() for moments in found for moment in moments})
