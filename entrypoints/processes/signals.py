"""Turns SIGTERM and Ctrl-C into flags that a loop reads between its turns."""

import signal
import time

# Wrappers such as package runners pass one Ctrl-C on twice in quick succession.
_SAME_KEYPRESS_SEC = 1.0


class StopSignals:
    """Remembers that a signal has asked the process to stop.

    Building one installs its handlers. A forked child goes on with its own copy.
    """

    def __init__(self) -> None:
        self._first_at: float | None = None
        self.insisted = False
        signal.signal(signal.SIGTERM, self._receive)
        signal.signal(signal.SIGINT, self._receive)

    def keep_going(self) -> bool:
        return self._first_at is None

    def _receive(self, number: int, _frame: object) -> None:
        if self._first_at is None:
            self._first_at = time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._first_at > _SAME_KEYPRESS_SEC:
            self.insisted = True
