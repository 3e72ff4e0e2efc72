"""When a job must not run: outside its active hours, and on its days off.

An instant is judged by what the zone's clock and calendar show then. So an hour that the clocks
repeat counts twice, and a day off runs from midnight to midnight.

Searches step from one open span to the next, so their cost grows with days, not occurrences.
"""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, MINUTE_MS, SECOND_MS
from agentcron.core.schedules.days_off import DaysOff
from agentcron.core.schedules.recurrence import BUSINESS_DAYS, DAY_MINUTES
from agentcron.core.schedules.schedule import (
    HORIZON_DAYS,
    Cron,
    Interval,
    Once,
    Rule,
    Schedule,
    Stretch,
    runs_per_day,
)
from agentcron.core.schedules.zones import clock_changes, offset_ms_at

_EPOCH = date(1970, 1, 1)

Hours = tuple[int, int]
"""Minutes from midnight: the first that is active, and the first that no longer is."""


class Quiet(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    timezone: str
    active_hours: tuple[Hours, ...] = ()
    """None at all stands for the whole day."""
    days_off: DaysOff | None = None

    @property
    def hours_text(self) -> str:
        return ", ".join(
            "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in hours)
            for hours in self.active_hours
        )

    def opens_at_ms(self, instant_ms: int) -> int | None:
        """The first instant from this one on that is not quiet, if the horizon holds one."""
        for days in (8, HORIZON_DAYS):
            for start_ms, _ in self._open_spans(instant_ms, instant_ms + days * DAY_MS):
                return start_ms
        return None

    def next_after(self, schedule: Schedule, instant_ms: int, offset_ms: int) -> int | None:
        """The first point after the instant that is not quiet, once `offset_ms` has shifted it."""
        schedule = self._on_business_days(schedule)
        point_ms = schedule.next_after(instant_ms)
        horizon_ms = (point_ms or 0) + HORIZON_DAYS * DAY_MS
        while point_ms is not None and point_ms <= horizon_ms:
            if (open_ms := self.opens_at_ms(point_ms + offset_ms)) is None:
                break
            if open_ms == point_ms + offset_ms or isinstance(schedule, Once):
                return open_ms - offset_ms  # A timer has no other occurrence, so it waits.
            point_ms = schedule.next_after(open_ms - offset_ms - 1)
        return None

    def stretch(self, schedule: Schedule, after_ms: int, until_ms: int, offset_ms: int) -> Stretch:
        """Those points with after < point <= until."""
        if isinstance(schedule, Once):
            point_ms = self.next_after(schedule, after_ms, offset_ms)
            return Once(point_ms or after_ms).stretch(after_ms, until_ms)
        schedule, total = self._on_business_days(schedule), Stretch(0, None)
        for span in self._open_spans(after_ms + offset_ms + 1, until_ms + offset_ms + 1):
            size, last_ms = schedule.stretch(span[0] - offset_ms - 1, span[1] - offset_ms - 1)
            total = Stretch(total.size + size, last_ms or total.last_ms)
        return total

    def runs_per_day(self, schedule: Schedule) -> int:
        """The most occurrences that its active hours leave in a day."""
        spans, most = _day_spans_ms(self.active_hours), runs_per_day(schedule)
        if isinstance(schedule, Interval):
            step_ms = schedule.interval_sec * SECOND_MS
            return min(most, sum(-((start - end) // step_ms) for start, end in spans))
        times_ms = _times_of_day_ms(schedule)
        left = sum(start <= at < end for start, end in spans for at in times_ms)
        if isinstance(schedule, Rule) and schedule.recurrence.unit in ("minute", "hour"):
            # Its steps take only some of these times, and not the same on every day.
            rule = schedule.recurrence
            kept = (at for at in rule.minutes_of_day if _holds(spans, at * MINUTE_MS))
            return replace(rule, times=tuple(kept)).most_times_a_day if left else 0
        return min(most, left)

    def fitted_offset_ms(self, schedule: Schedule, offset_ms: int) -> int:
        """A jitter small enough to carry none of the timetable's times into quiet, or out of it."""
        if offset_ms and isinstance(schedule, Cron | Rule):
            return offset_ms % _room_ms(self, schedule)
        return offset_ms

    def _on_business_days(self, schedule: Schedule) -> Schedule:
        """One that picks among business days must not count a day off as one."""
        if self.days_off and isinstance(schedule, Cron) and schedule.pattern.nearest_weekdays:
            return replace(schedule, days_off=self.days_off)
        if self.days_off and isinstance(schedule, Rule):
            rule = schedule.recurrence
            if rule.positions and rule.weekdays == BUSINESS_DAYS:
                return replace(schedule, recurrence=replace(rule, days_off=self.days_off))
        return schedule

    def _open_spans(self, start_ms: int, end_ms: int) -> Iterator[tuple[int, int]]:
        """The parts of start <= instant < end that are not quiet, oldest first."""
        for change in clock_changes(self.timezone, start_ms, end_ms):
            yield from self._at_offset(change.old_offset_ms, start_ms, change.at_ms)
            start_ms = change.at_ms
        yield from self._at_offset(offset_ms_at(self.timezone, start_ms), start_ms, end_ms)

    def _at_offset(self, offset_ms: int, start_ms: int, end_ms: int) -> Iterator[tuple[int, int]]:
        for day in range((start_ms + offset_ms) // DAY_MS, (end_ms + offset_ms) // DAY_MS + 1):
            if self.days_off and _EPOCH + timedelta(day) in self.days_off:
                continue
            midnight_ms = day * DAY_MS - offset_ms
            for from_ms, to_ms in _day_spans_ms(self.active_hours):
                span = max(midnight_ms + from_ms, start_ms), min(midnight_ms + to_ms, end_ms)
                if span[0] < span[1]:
                    yield span


@lru_cache(maxsize=1024)
def _day_spans_ms(active_hours: tuple[Hours, ...]) -> tuple[tuple[int, int], ...]:
    """The active parts of one calendar day, in order, and with no two touching."""
    parts: list[Hours] = []
    for start, end in active_hours or [(0, DAY_MINUTES)]:
        parts += [(start, end)] if start < end else [(0, end), (start, DAY_MINUTES)]
    merged: list[Hours] = []
    for start, end in sorted(parts):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple((start * MINUTE_MS, end * MINUTE_MS) for start, end in merged)


def _holds(spans: Sequence[tuple[int, int]], at_ms: int) -> bool:
    return any(start <= at_ms < end for start, end in spans)


def _times_of_day_ms(schedule: Schedule) -> Sequence[int]:
    if isinstance(schedule, Rule):
        return [at * MINUTE_MS + schedule.offset_ms for at in schedule.recurrence.minutes_of_day]
    return schedule.pattern.times_ms if isinstance(schedule, Cron) else ()


@lru_cache(maxsize=1024)
def _room_ms(quiet: Quiet, schedule: Cron | Rule) -> int:
    """The shortest way from one of its times to where quiet next begins or ends."""
    edges_ms = {minute * MINUTE_MS for hours in quiet.active_hours for minute in hours}
    edges_ms |= {DAY_MS} if quiet.days_off else set()
    times_ms = _times_of_day_ms(schedule)
    return min((edge - at) % DAY_MS or DAY_MS for edge in edges_ms for at in times_ms)
