"""The kinds of schedule, as they are stored. `parsing` builds them from a request."""

import dataclasses
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.schedules.days_off import DaysOff
from agentcron.core.schedules.occurrences import Timetable, batches
from agentcron.core.schedules.pattern import Dialect as Dialect
from agentcron.core.schedules.pattern import Pattern, compile_pattern
from agentcron.core.schedules.recurrence import Recurrence
from agentcron.core.schedules.zones import load_zone

MIN_SPACING_MS = 60 * SECOND_MS
MIN_INTERVAL_SEC = MIN_SPACING_MS // SECOND_MS
MAX_INTERVAL_SEC = 31_622_400
HORIZON_DAYS = 2928
"""How far ahead an occurrence is sought: eight years, the longest wait for a leap day."""


class Stretch(NamedTuple):
    """How many occurrences a span of time holds, and the latest of them."""

    size: int
    last_ms: int | None


_EMPTY = Stretch(0, None)


class Phrase(Struct, frozen=True):
    """The words that a schedule was made from. They are shown, and never decide when it runs."""

    text: str
    timezone: str


class Cron(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="cron"):
    expression: str
    timezone: str
    dialect: Dialect
    phrase: Phrase | None = None
    days_off: DaysOff | None = None
    """Days that `W` passes over. A job's options supply them, so they are not stored."""

    @property
    def pattern(self) -> Pattern:
        pattern = compile_pattern(self.expression, self.dialect)
        return dataclasses.replace(pattern, days_off=self.days_off) if self.days_off else pattern

    def next_after(self, instant_ms: int) -> int | None:
        """The first occurrence strictly after the instant, if there is one within the horizon."""
        return _next_occurrence(self, instant_ms)

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        """The occurrences with after < instant <= until."""
        return _stretch(self.pattern, self.timezone, after_ms, until_ms)

    def started_at(self, now_ms: int) -> "Cron":
        return self


class Rule(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="rule"):
    """An RRULE, or a phrase that no other kind fits."""

    recurrence: Recurrence
    timezone: str
    offset_ms: int = 0
    """How far past the minute each occurrence is."""
    starts_at_ms: int | None = None
    ends_at_ms: int | None = None
    """A COUNT is stored as its last occurrence, so that nothing counts from the start again."""
    rrule: str | None = None
    phrase: Phrase | None = None

    @property
    def pattern(self) -> Recurrence:
        return self.recurrence

    def next_after(self, instant_ms: int) -> int | None:
        """The first occurrence strictly after the instant, if there is one within the horizon."""
        minute_ms = _next_occurrence(self, self._unshifted(instant_ms))
        if minute_ms is None:
            return None
        at_ms = minute_ms + self.offset_ms
        return at_ms if self.ends_at_ms is None or at_ms <= self.ends_at_ms else None

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        if self.ends_at_ms is not None:
            until_ms = min(until_ms, self.ends_at_ms)
        size, last_ms = _stretch(
            self.recurrence, self.timezone, self._unshifted(after_ms), until_ms - self.offset_ms
        )
        return _EMPTY if last_ms is None else Stretch(size, last_ms + self.offset_ms)

    def started_at(self, now_ms: int) -> "Rule":
        return self

    def _unshifted(self, after_ms: int) -> int:
        if self.starts_at_ms is not None:
            after_ms = max(after_ms, self.starts_at_ms - 1)
        return after_ms - self.offset_ms


class Interval(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="interval"):
    """Occurs at each whole number of intervals after the anchor, so it never drifts."""

    interval_sec: int
    anchor_ms: int
    phrase: Phrase | None = None

    def next_after(self, instant_ms: int) -> int | None:
        return self._occurrence_ms(self._count_until(instant_ms) + 1)

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        last = self._count_until(until_ms)
        size = last - self._count_until(after_ms)
        return Stretch(size, self._occurrence_ms(last)) if size > 0 else _EMPTY

    def started_at(self, now_ms: int) -> "Interval":
        return replace(self, anchor_ms=now_ms)

    def _count_until(self, instant_ms: int) -> int:
        return max(0, (instant_ms - self.anchor_ms) // (self.interval_sec * SECOND_MS))

    def _occurrence_ms(self, number: int) -> int:
        return self.anchor_ms + number * self.interval_sec * SECOND_MS


class Once(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="once"):
    run_at_ms: int
    phrase: Phrase | None = None

    def next_after(self, instant_ms: int) -> int | None:
        return self.run_at_ms if self.run_at_ms > instant_ms else None

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        return Stretch(1, self.run_at_ms) if after_ms < self.run_at_ms <= until_ms else _EMPTY

    def started_at(self, now_ms: int) -> "Once":
        """A time that passed before the schedule started moves ahead, so that it still runs."""
        return self if self.run_at_ms > now_ms else replace(self, run_at_ms=now_ms + SECOND_MS)


class Never(Struct, frozen=True, tag_field="kind", tag="never"):
    """That of an agent with no primary cadence."""

    def next_after(self, instant_ms: int) -> int | None:
        return None

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        return _EMPTY

    def started_at(self, now_ms: int) -> "Never":
        return self


Schedule = Cron | Rule | Interval | Once | Never


def phrase_of(schedule: Schedule | None) -> Phrase | None:
    return None if schedule is None or isinstance(schedule, Never) else schedule.phrase


def zone_of(schedule: Schedule) -> str | None:
    """The zone that the schedule was given in, if it keeps one."""
    if isinstance(schedule, Cron | Rule):
        return schedule.timezone
    phrase = phrase_of(schedule)
    return phrase.timezone if phrase else None


def same_timing(a: Schedule, b: Schedule) -> bool:
    """Whether two schedules mean the same, whatever their anchors and spelling."""
    if isinstance(a, Interval) and isinstance(b, Interval):
        return a.interval_sec == b.interval_sec
    if isinstance(a, Cron) and isinstance(b, Cron):
        return a.timezone == b.timezone and _same_pattern(a.pattern, b.pattern, a.timezone)
    if isinstance(a, Rule) and isinstance(b, Rule):
        return replace(a, rrule=b.rrule, phrase=b.phrase) == b
    if isinstance(a, Once) and isinstance(b, Once):
        return a.run_at_ms == b.run_at_ms
    return a == b


def runs_per_day(schedule: Schedule) -> int:
    """The most occurrences that a day of 24 hours holds. A one-time schedule counts as none."""
    if isinstance(schedule, Cron):
        return len(schedule.pattern.times_ms)
    if isinstance(schedule, Rule):
        return schedule.recurrence.most_times_a_day
    if isinstance(schedule, Interval):
        return -(-DAY_MS // (schedule.interval_sec * SECOND_MS))
    return 0


def _stretch(timetable: Timetable, zone: str, after_ms: int, until_ms: int) -> Stretch:
    size, last_ms = _EMPTY
    for batch in batches(timetable, zone, after_ms, until_ms):
        size, last_ms = size + batch.size, batch.last_ms
    return Stretch(size, last_ms)


@lru_cache(maxsize=4096)
def _next_occurrence(schedule: Cron | Rule, instant_ms: int) -> int | None:
    # Most schedules recur within days, which spares a search for eight years of clock changes.
    for days in (8, HORIZON_DAYS):
        until_ms = instant_ms + days * DAY_MS
        for batch in batches(schedule.pattern, schedule.timezone, instant_ms, until_ms):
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
