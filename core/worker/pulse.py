"""What a worker knows about the passing of time: whether it has kept ticking, and since when."""

import logging
from collections import deque

from agentcron.core.ports.clock import Clock
from agentcron.core.stats.heartbeat import HostPause, overlaps_pause
from agentcron.core.stats.setbacks import LARGE_SETBACK_MS

HOST_PAUSE_MS = 5000
NOTABLE_SETBACK_MS = 1000
REMEMBERED_PAUSES = 20

log = logging.getLogger(__name__)


class Pulse:
    """The worker's `Uptime`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._wall_ms = self._expected_at_ms = clock.now_ms()
        self._monotonic_ms = clock.monotonic_ms()
        self._store_failed = False
        self.ticking_since_ms = self._wall_ms
        self.must_rewind = False
        """The clock was set far back, and jobs may be waiting for times that were never right."""
        self.pauses: deque[HostPause] = deque(maxlen=REMEMBERED_PAUSES)

    def tick(self) -> None:
        wall_ms, monotonic_ms = self._clock.now_ms(), self._clock.monotonic_ms()
        if wall_ms < self._wall_ms:
            setback_ms = self._wall_ms - wall_ms + monotonic_ms - self._monotonic_ms
            log_setback(setback_ms)
            self.must_rewind |= setback_ms > LARGE_SETBACK_MS
            self.ticking_since_ms = min(self.ticking_since_ms, wall_ms)
        if self._store_failed:
            self.ticking_since_ms = wall_ms
        elif (late_ms := wall_ms - self._expected_at_ms) > HOST_PAUSE_MS:
            log.warning("host paused", extra={"fields": {"duration_ms": late_ms}})
            self.pauses.append(HostPause(started_at_ms=self._expected_at_ms, ended_at_ms=wall_ms))
            self.ticking_since_ms = wall_ms
        self._wall_ms = self._expected_at_ms = wall_ms
        self._monotonic_ms = monotonic_ms
        self._store_failed = False

    def was_paused(self, from_ms: int, until_ms: int) -> bool:
        return overlaps_pause(self.pauses, from_ms, until_ms)

    def expect_rest(self, duration_ms: int) -> None:
        self._expected_at_ms += duration_ms

    def store_failed(self) -> None:
        """Note that the store has failed.

        An outage is downtime for catch-up, but waiting on the store is no pause of the host.
        """
        self._store_failed = True


def log_setback(setback_ms: int) -> None:
    if setback_ms >= NOTABLE_SETBACK_MS:
        log.warning("clock set back", extra={"fields": {"by_ms": setback_ms}})
