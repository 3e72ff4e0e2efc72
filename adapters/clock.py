"""The real clock, and one that moves only when it is told to."""

import threading
import time

NS_PER_MS = 1_000_000
START_OF_2027_MS = 1_798_761_600_000


class SystemClock:
    def now_ms(self) -> int:
        return time.time_ns() // NS_PER_MS

    def monotonic_ms(self) -> int:
        return time.monotonic_ns() // NS_PER_MS

    def wait(self, duration_ms: int) -> None:
        if duration_ms > 0:
            # Both times are rounded down, so part of the first millisecond has already gone.
            gone_ns = min(time.time_ns() % NS_PER_MS, time.monotonic_ns() % NS_PER_MS)
            time.sleep((duration_ms * NS_PER_MS - gone_ns) / 1e9)


class ManualClock:
    """Waiting takes no real time, so a test can run a year in seconds."""

    def __init__(self, now_ms: int = START_OF_2027_MS) -> None:
        self._lock = threading.Lock()
        self._now_ms = now_ms
        self._monotonic_ms = 0

    def now_ms(self) -> int:
        with self._lock:
            return self._now_ms

    def monotonic_ms(self) -> int:
        with self._lock:
            return self._monotonic_ms

    def wait(self, duration_ms: int) -> None:
        self.advance(max(0, duration_ms))

    def advance(self, duration_ms: int) -> None:
        """Let time pass: wall time and monotonic time move together."""
        if duration_ms < 0:
            raise ValueError("Time cannot pass backwards. To set the wall clock back, use set().")
        with self._lock:
            self._now_ms += duration_ms
            self._monotonic_ms += duration_ms

    def set(self, now_ms: int) -> None:
        """Make wall time jump, either way. Monotonic time stays where it is."""
        with self._lock:
            self._now_ms = now_ms
