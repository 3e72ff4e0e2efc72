"""From a pattern's local times to instants, across clock changes.

Between two changes the offset is constant, so a day's occurrences are one slice of the pattern's
times. The cost grows with the number of days, however many occurrences each holds.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from agentcron.core.base.instants import DAY_MS
from agentcron.core.schedules.pattern import Pattern
from agentcron.core.schedules.zones import ClockChange, clock_changes, offset_ms_at

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


class Batch(NamedTuple):
    """One or more consecutive occurrences."""

    size: int
    first_ms: int
    last_ms: int


def batches(pattern: Pattern, zone: str, after_ms: int, until_ms: int) -> Iterator[Batch]:
    """The occurrences with after < instant <= until, oldest first."""
    cursor_ms, end_ms = after_ms + 1, until_ms + 1
    # Looks a day back, since the search may begin inside the second pass of an earlier change.
    for change in clock_changes(zone, cursor_ms - DAY_MS, end_ms):
        yield from _at_offset(pattern, change.old_offset_ms, cursor_ms, change.at_ms)
        resume_ms = change.at_ms
        if change.jump_ms < 0 and not pattern.fires_in_both_passes:
            resume_ms -= change.jump_ms
        elif change.jump_ms > 0 and pattern.makes_up_skipped and is_affected(pattern, change):
            if cursor_ms <= change.at_ms:
                yield Batch(1, change.at_ms, change.at_ms)
            resume_ms += 1  # An ordinary occurrence at the jump is the same run.
        cursor_ms = max(cursor_ms, resume_ms)
    yield from _at_offset(pattern, offset_ms_at(zone, cursor_ms), cursor_ms, end_ms)


def is_affected(pattern: Pattern, change: ClockChange) -> bool:
    """Whether the pattern matches a local time that the change skips or repeats."""
    offset_ms = min(change.old_offset_ms, change.new_offset_ms)
    return any(_at_offset(pattern, offset_ms, change.at_ms, change.at_ms + abs(change.jump_ms)))


def _at_offset(pattern: Pattern, offset_ms: int, start_ms: int, end_ms: int) -> Iterator[Batch]:
    times_ms = pattern.times_ms
    for day in range((start_ms + offset_ms) // DAY_MS, (end_ms + offset_ms) // DAY_MS + 1):
        if pattern.matches(date.fromordinal(_EPOCH_ORDINAL + day)):
            midnight_ms = day * DAY_MS - offset_ms
            low = bisect_left(times_ms, start_ms - midnight_ms)
            high = bisect_left(times_ms, end_ms - midnight_ms)
            if low < high:
                yield Batch(
                    high - low, midnight_ms + times_ms[low], midnight_ms + times_ms[high - 1]
                )
