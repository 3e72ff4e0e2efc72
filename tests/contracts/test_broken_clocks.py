import pytest

from agentcron.adapters.clock import ManualClock
from agentcron.contracts import ClockContract


class CountsSeconds(ManualClock):
    def now_ms(self):
        return super().now_ms() // 1000


class GivesFractions(ManualClock):
    def monotonic_ms(self):
        return super().monotonic_ms() + 0.5


class Wobbles(ManualClock):
    readings = 0

    def monotonic_ms(self):
        self.readings += 1
        return super().monotonic_ms() - (self.readings % 100 == 0)


class WakesEarly(ManualClock):
    def wait(self, duration_ms):
        super().wait(duration_ms - 1)


class WaitsInWallTimeOnly(ManualClock):
    def wait(self, duration_ms):
        self.set(self.now_ms() + duration_ms)


class WaitsOutANegativeDuration(ManualClock):
    def wait(self, duration_ms):
        super().wait(abs(duration_ms))


@pytest.mark.parametrize(
    ("broken", "test", "arguments"),
    [
        (CountsSeconds, ClockContract.test_times_are_whole_milliseconds, []),
        (GivesFractions, ClockContract.test_times_are_whole_milliseconds, []),
        (Wobbles, ClockContract.test_monotonic_time_never_goes_back, []),
        (WakesEarly, ClockContract.test_waiting_moves_both_times_on, [25]),
        (WaitsInWallTimeOnly, ClockContract.test_waiting_moves_both_times_on, [25]),
        (
            WaitsOutANegativeDuration,
            ClockContract.test_a_wait_that_is_not_positive_returns_at_once,
            [-60_000],
        ),
    ],
)
def test_a_broken_clock_is_caught(broken, test, arguments):
    class Suite(ClockContract):
        make_clock = broken

    with pytest.raises(AssertionError):
        test(Suite(), *arguments)
