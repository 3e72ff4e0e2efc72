"""Tells from the heartbeats whether a clock was set far back, or two hosts merely disagree.

Either way, a beat replaces one that is far ahead. If the hosts disagree, that goes on happening,
and rewinding the jobs would only make the host that is ahead fire them again. So a rewind is owed
only once the clock that was ahead has fallen silent.
"""

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, HOUR_MS, SECOND_MS
from agentcron.core.storage.table import Part

LARGE_SETBACK_MS = HOUR_MS
"""After a smaller step back, jobs wait for the clock to catch up, and nothing fires twice."""
SILENCE_MS = 15 * SECOND_MS
SILENCE_GROWTH = 4
"""A clock that is ahead again after a rewind must be silent this many times as long."""
FEWEST_BEATS = 3
"""One long gap proves nothing, since an outage of the store silences every host."""
REMEMBERED_MS = DAY_MS


class Setback(Part):
    """It is kept in the heartbeat, so it outlives the worker that noticed it."""

    ahead_ms: int
    """The last time shown by the clock that was ahead."""
    silent_ms: int = 0
    rewinds: int = 0
    is_owed: bool = True
    """Whether jobs may still bear that clock's times."""

    @property
    def silence_needed_ms(self) -> int:
        return int(SILENCE_MS * SILENCE_GROWTH**self.rewinds)

    @property
    def is_confirmed(self) -> bool:
        return self.is_owed and self.silent_ms >= self.silence_needed_ms


def after_beat(setback: Setback | None, last_beat_ms: int, now_ms: int) -> Setback | None:
    """What is known once a beat at `now_ms` has replaced the one at `last_beat_ms`."""
    if last_beat_ms - now_ms > LARGE_SETBACK_MS:
        return Setback(last_beat_ms, rewinds=setback.rewinds if setback else 0)
    if setback is None or now_ms - setback.ahead_ms > REMEMBERED_MS:
        return None
    if setback.ahead_ms - now_ms <= LARGE_SETBACK_MS:
        # Time has caught up, or this is the clock that is ahead. Only the count is of use now.
        return replace(setback, is_owed=False)
    gap_ms = min(max(0, now_ms - last_beat_ms), setback.silence_needed_ms // FEWEST_BEATS)
    return replace(setback, silent_ms=setback.silent_ms + gap_ms)
