"""What every clock must do."""

import time
from abc import ABC, abstractmethod

import pytest

from agentcron.core.ports.clock import Clock


class ClockContract(ABC):
    """Subclass this under a name that pytest collects, and supply `make_clock`."""

    @abstractmethod
    def make_clock(self) -> Clock:
        """A new clock, set to some time between the years 2001 and 2286."""

    def test_times_are_whole_milliseconds(self) -> None:
        clock = self.make_clock()
        assert isinstance(clock.monotonic_ms(), int)
        assert isinstance(clock.now_ms(), int)
        assert 10**12 <= clock.now_ms() < 10**13

    def test_monotonic_time_never_goes_back(self) -> None:
        clock = self.make_clock()
        readings = [clock.monotonic_ms() for _ in range(1000)]
        assert readings == sorted(readings)

    @pytest.mark.parametrize("duration_ms", [1, 2, 25])
    def test_waiting_moves_both_times_on(self, duration_ms: int) -> None:
        clock = self.make_clock()
        now_ms, monotonic_ms = clock.now_ms(), clock.monotonic_ms()
        clock.wait(duration_ms)
        assert clock.now_ms() >= now_ms + duration_ms
        assert clock.monotonic_ms() >= monotonic_ms + duration_ms

    @pytest.mark.parametrize("duration_ms", [0, -1, -60_000])
    def test_a_wait_that_is_not_positive_returns_at_once(self, duration_ms: int) -> None:
        clock = self.make_clock()
        monotonic_ms, started_sec = clock.monotonic_ms(), time.monotonic()
        clock.wait(duration_ms)
        assert 0 <= clock.monotonic_ms() - monotonic_ms < 30_000
        assert time.monotonic() - started_sec < 30
