"""The clock port."""

from typing import Protocol


class Clock(Protocol):
    def now_ms(self) -> int:
        """Unix time, rounded down. It may jump either way."""

    def monotonic_ms(self) -> int:
        """Time from an arbitrary origin. It never goes back."""

    def wait(self, duration_ms: int) -> None:
        """Return once both times have moved on by `duration_ms`; at once if it is not positive."""
