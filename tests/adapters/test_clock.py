import time

import pytest

from agentcron.adapters.clock import ManualClock, SystemClock
from agentcron.contracts.clock import ClockContract


class TestSystemClock(ClockContract):
    def make_clock(self):
        return SystemClock()

    def test_wall_time_is_rounded_down(self, monkeypatch):
        monkeypatch.setattr(time, "time_ns", lambda: 1_798_761_600_000_999_999)
        assert SystemClock().now_ms() == 1_798_761_600_000


class TestManualClock(ClockContract):
    def make_clock(self):
        return ManualClock()

    def test_a_year_passes_at_once(self):
        clock = ManualClock()
        clock.wait(364 * 86_400_000)
        clock.advance(86_400_000)
        assert time.gmtime(clock.now_ms() / 1000)[:6] == (2028, 1, 1, 0, 0, 0)
        assert clock.monotonic_ms() == 365 * 86_400_000

    @pytest.mark.parametrize("now_ms", [5, 5000])
    def test_setting_moves_wall_time_alone(self, now_ms):
        clock = ManualClock(1000)
        clock.set(now_ms)
        assert (clock.now_ms(), clock.monotonic_ms()) == (now_ms, 0)

    def test_time_cannot_pass_backwards(self):
        with pytest.raises(ValueError, match="use set"):
            ManualClock().advance(-1)
