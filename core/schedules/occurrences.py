"""From a timetable's local times to instants, across clock changes.

Between two changes the offset is constant, so a day's occurrences are one slice of its
times. The cost grows with the number of days, however many occurrences each holds.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple, Protocol

from agentcron.core.base.instants import DAY_MS
from agentcron.core.schedules.zones import ClockChange, clock_changes, offset_ms_at

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


class Timetable(Protocol):
    """Times on the wall clock, and what becomes of those that a clock change skips or repeats."""

    @property
    def makes_up_skipped(self) -> bool: ...

    @property
    def fires_in_both_passes(self) -> bool: ...

    def times_on(self, day: date) -> Sequence[int]:
        """The day's times in order, as milliseconds from midnight."""


class Batch(NamedTuple):
    """One or more consecutive occurrences."""

    size: int
    first_ms: int
    last_ms: int


def batches(timetable: Timetable, zone: str, after_ms: int, until_ms: int) -> Iterator[Batch]:
    """The occurrences with after < instant <= until, oldest first."""
    cursor_ms, end_ms = after_ms + 1, until_ms + 1
    # Looks a day back, since the search may begin inside the second pass of an earlier change.
    for change in clock_changes(zone, cursor_ms - DAY_MS, end_ms):
        yield from _at_offset(timetable, change.old_offset_ms, cursor_ms, change.at_ms)
        resume_ms = change.at_ms
        if change.jump_ms < 0 and not timetable.fires_in_both_passes:
            resume_ms -= change.jump_ms
        elif change.jump_ms > 0 and timetable.makes_up_skipped and is_affected(timetable, change):
            if cursor_ms <= change.at_ms:
                yield Batch(1, change.at_ms, change.at_ms)
            resume_ms += 1  # An ordinary occurrence at the jump is the same run.
        cursor_ms = max(cursor_ms, resume_ms)
    yield from _at_offset(timetable, offset_ms_at(zone, cursor_ms), cursor_ms, end_ms)


def is_affected(timetable: Timetable, change: ClockChange) -> bool:
    """Whether the timetable has a local time that the change skips or repeats."""
    offset_ms = min(change.old_offset_ms, change.new_offset_ms)
    return any(_at_offset(timetable, offset_ms, change.at_ms, change.at_ms + abs(change.jump_ms)))


def _at_offset(timetable: Timetable, offset_ms: int, start_ms: int, end_ms: int) -> Iterator[Batch]:
    for day in range((start_ms + offset_ms) // DAY_MS, (end_ms + offset_ms) // DAY_MS + 1):
        if times_ms := timetable.times_on(date.fromordinal(_EPOCH_ORDINAL + day)):
            midnight_ms = day * DAY_MS - offset_ms
            low = bisect_left(times_ms, start_ms - midnight_ms)
            high = bisect_left(times_ms, end_ms - midnight_ms)
            if low < high:
                yield Batch(
                    high - low, midnight_ms + times_ms[low], midnight_ms + times_ms[high - 1]
                )
