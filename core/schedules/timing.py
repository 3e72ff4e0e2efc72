"""A schedule as one job follows it: shifted, bounded, quiet at times, and perhaps steered."""

from typing import NamedTuple

from agentcron.core.base.instants import SECOND_MS
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.schedule import MIN_SPACING_MS, Interval, Once, Schedule, Stretch


class Timing(NamedTuple):
    schedule: Schedule
    offset_ms: int
    starts_at_ms: int | None
    ends_at_ms: int | None
    steered_at_ms: int | None
    """An occurrence that replaces all before it. The timetable resumes after it."""
    quiet: Quiet | None = None

    def next_after(self, instant_ms: int) -> int | None:
        if self.steered_at_ms is not None and instant_ms < self.steered_at_ms:
            next_ms: int | None = self.steered_at_ms
        elif self._is_replaced:
            return None
        else:
            point_ms = self._next_point(self._unshifted(instant_ms))
            next_ms = None if point_ms is None else point_ms + self.offset_ms
        is_over = next_ms is not None and self.ends_at_ms is not None and next_ms > self.ends_at_ms
        return None if is_over else next_ms

    def stretch(self, after_ms: int, until_ms: int) -> Stretch:
        until_ms = min(until_ms, self.ends_at_ms or until_ms)
        steered = Once(self.steered_at_ms or 0).stretch(max(after_ms, 0), until_ms)
        if self._is_replaced:
            return steered
        size, last_ms = self._points(self._unshifted(after_ms), until_ms - self.offset_ms)
        return (
            steered if last_ms is None else Stretch(steered.size + size, last_ms + self.offset_ms)
        )

    def _next_point(self, after_ms: int) -> int | None:
        if self.quiet:
            return self.quiet.next_after(self._timetable, after_ms, self.offset_ms)
        return self._timetable.next_after(after_ms)

    def _points(self, after_ms: int, until_ms: int) -> Stretch:
        if self.quiet:
            return self.quiet.stretch(self._timetable, after_ms, until_ms, self.offset_ms)
        return self._timetable.stretch(after_ms, until_ms)

    @property
    def _is_replaced(self) -> bool:
        return self.steered_at_ms is not None and isinstance(self.schedule, Once)

    @property
    def _timetable(self) -> Schedule:
        """An interval that starts later has its first occurrence at that start."""
        schedule = self.schedule
        if isinstance(schedule, Interval) and (self.starts_at_ms or 0) > schedule.anchor_ms:
            return schedule.started_at((self.starts_at_ms or 0) - schedule.interval_sec * SECOND_MS)
        return schedule

    def _unshifted(self, after_ms: int) -> int:
        if self.steered_at_ms is not None:
            after_ms = max(after_ms, self.steered_at_ms + MIN_SPACING_MS - 1)
        return max(after_ms - self.offset_ms, (self.starts_at_ms or 0) - 1)
