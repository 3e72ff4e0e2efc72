"""What `pull` tells whoever runs it, and how they stop it."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentcron.entrypoints.cli.job.text import printable

ECHO_SEC = 0.5
"""Wrappers such as `timeout` deliver one signal twice. A repeat this soon is not a second."""


def note(text: str) -> None:
    """Write a line to standard error.

    Unbuffered, so a signal handler may call it. A closed terminal must not end the work.
    """
    with suppress(OSError):
        os.write(sys.stderr.fileno(), f"{printable(text)}\n".encode())


class Stopped(BaseException): ...


class StopSignals:
    """Turns the signals that stop `pull` into an exception.

    Raises `Stopped`: at once, or inside `deferred` at its end or on a second signal.
    """

    def __init__(self) -> None:
        self._first_at_sec: float | None = None
        self._is_deferring = False
        signal.signal(signal.SIGINT, self._receive)
        signal.signal(signal.SIGTERM, self._receive)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, self._receive)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self._is_deferring = True
        yield
        self._is_deferring = False
        if self._first_at_sec is not None:
            raise Stopped

    def _receive(self, *_: object) -> None:
        if self._first_at_sec is None:
            self._first_at_sec = time.monotonic()
            if not self._is_deferring:
                raise Stopped
            note("Stopping once this run is reported. Signal again to abandon it.")
        elif time.monotonic() - self._first_at_sec > ECHO_SEC:
            raise Stopped
