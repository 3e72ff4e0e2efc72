"""One time limit for a call that blocks more than once."""

import time


class Deadline:
    """One allowance of real time, which every blocking step draws on."""

    def __init__(self, timeout_ms: int) -> None:
        self._started_sec = time.monotonic()
        self._ends_sec = self._started_sec + timeout_ms / 1000

    def remaining_sec(self) -> float:
        """Always positive: raises TimeoutError once the time is up."""
        remaining_sec = self._ends_sec - time.monotonic()
        if remaining_sec <= 0:
            raise TimeoutError
        return remaining_sec

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self._started_sec) * 1000)
