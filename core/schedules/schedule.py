"""The kinds of schedule, as they are stored. `parsing` builds them from a request."""

from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.schedules.occurrences import batches
from agentcron.core.schedules.pattern import Dialect as Dialect
from agentcron.core.schedules.pattern import Pattern, compile_pattern
from agentcron.core.schedules.zones import load_zone

MIN_SPACING_MS = 60 * SECOND_MS
HORIZON_DAYS = 2928
"""How far ahead an occurrence is sought: eight years, the longest wait for a leap day."""


class Stretch(NamedTuple):
    """How many occurrences a span of time holds, and the latest of them."""

    size: int
    last_ms: int | None


_EMPTY = Stretch(0, None)


class Cron(Struct, frozen=True, tag_field="kind", tag="cron"):
    expression: str
    timezone: str
    dialect: Dialect

    @property
    def pattern(self) -> Pattern:
        return compile_pattern(self.expression, self.dialect)

    def next_after(self, instant_ms: int) -> int | None:
        """The first occurrence strictly after the instant, if there is one within the horizon."""
        return _next_occurrence(self, instant_ms)

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        """The occurrences with after < instant <= until."""
        size, last_ms = _EMPTY
        for batch in batches(self.pattern, self.timezone, after_ms, until_ms):
            size, last_ms = size + batch.size, batch.last_ms
        return Stretch(size, last_ms)

    def started_at(self, now_ms: int) -> "Cron":
        return self


class Interval(Struct, frozen=True, tag_field="kind", tag="interval"):
    """Occurs at each whole number of intervals after the anchor, so it never drifts."""

    interval_sec: int
    anchor_ms: int

    def next_after(self, instant_ms: int) -> int | None:
        return self._occurrence_ms(self._count_until(instant_ms) + 1)

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        last = self._count_until(until_ms)
        size = last - self._count_until(after_ms)
        return Stretch(size, self._occurrence_ms(last)) if size > 0 else _EMPTY

    def started_at(self, now_ms: int) -> "Interval":
        return Interval(self.interval_sec, now_ms)

    def _count_until(self, instant_ms: int) -> int:
        return max(0, (instant_ms - self.anchor_ms) // (self.interval_sec * SECOND_MS))

    def _occurrence_ms(self, number: int) -> int:
        return self.anchor_ms + number * self.interval_sec * SECOND_MS


class Once(Struct, frozen=True, tag_field="kind", tag="once"):
    run_at_ms: int

    def next_after(self, instant_ms: int) -> int | None:
        return self.run_at_ms if self.run_at_ms > instant_ms else None

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        return Stretch(1, self.run_at_ms) if after_ms < self.run_at_ms <= until_ms else _EMPTY

    def started_at(self, now_ms: int) -> "Once":
        """A time that passed before the schedule started moves ahead, so that it still runs."""
        return self if self.run_at_ms > now_ms else Once(now_ms + SECOND_MS)


class Never(Struct, frozen=True, tag_field="kind", tag="never"):
    """That of an agent with no primary cadence."""

    def next_after(self, instant_ms: int) -> int | None:
        return None

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        return _EMPTY

    def started_at(self, now_ms: int) -> "Never":
        return self


Schedule = Cron | Interval | Once | Never


def same_timing(a: Schedule, b: Schedule) -> bool:
    """Whether two schedules mean the same, whatever their anchors and spelling."""
    if isinstance(a, Interval) and isinstance(b, Interval):
        return a.interval_sec == b.interval_sec
    if isinstance(a, Cron) and isinstance(b, Cron):
        return a.timezone == b.timezone and _same_pattern(a.pattern, b.pattern, a.timezone)
    return a == b


def runs_per_day(schedule: Schedule) -> int:
    """The most occurrences that a day of 24 hours holds. A one-time schedule counts as none."""
    if isinstance(schedule, Cron):
        return len(schedule.pattern.times_ms)
    if isinstance(schedule, Interval):
        return -(-DAY_MS // (schedule.interval_sec * SECOND_MS))
    return 0


@lru_cache(maxsize=4096)
def _next_occurrence(cron: Cron, instant_ms: int) -> int | None:
    # Most schedules recur within days, which spares a search for eight years of clock changes.
    for days in (8, HORIZON_DAYS):
        for batch in batches(cron.pattern, cron.timezone, instant_ms, instant_ms + days * DAY_MS):
            return batch.first_ms
    return None


def _same_pattern(a: Pattern, b: Pattern, zone: str) -> bool:
    if a == b:
        return True
    clocks_change = load_zone(zone).utcoffset(None) is None
    same_change_rules = (
        a.makes_up_skipped == b.makes_up_skipped
        and a.fires_in_both_passes == b.fires_in_both_passes
    )
    if a.times_ms != b.times_ms or (clocks_change and not same_change_rules):
        return False
    # In 28 years every date falls on every weekday, in leap years and in others.
    days = (date(2000, 1, 1) + timedelta(days=ahead) for ahead in range(28 * 366))
    return all(a.matches(day) == b.matches(day) for day in days)
