"""`up` and `down`. Commands take turns, so two at once start one service."""

import fcntl
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.config.home import Address, Home, this_build
from agentcron.entrypoints.home.managers import MANAGERS, STOP_WITHIN_SEC

_BEGINS_WITHIN_SEC = 30
_LOOK_EVERY_SEC = 0.02
FAILURE_MARK = "Error: "


class Up(NamedTuple):
    address: Address
    about_reboots: str | None = None
    """Set if this call started the service."""


def up(home: Home, *, restart: bool = False, replace_older: bool = False) -> Up:
    """Start the service, unless it runs already."""
    with _turn(home):
        _wait(lambda: home.address() or not home.is_running)  # One may be starting or stopping.
        if address := home.address():
            if not (restart or (replace_older and address.build != this_build())):
                return Up(address)
            _stop(home)
        return _start(home)


def down(home: Home) -> bool:
    """Stop the service, and keep it from returning. Says whether it was running."""
    with _turn(home):
        was_running = home.is_running
        _stop(home)
    return was_running


def _start(home: Home) -> Up:
    before = home.last_address()
    home.log.touch(mode=0o600)
    log_bytes = home.log.stat().st_size
    about_reboots = next(said for manager in MANAGERS if (said := manager.start(home)))
    give_up_at_sec = time.monotonic() + _BEGINS_WITHIN_SEC
    while (address := home.address()) in (None, before):
        # While it holds its lock it may be upgrading a large store, which has no time limit.
        if not home.is_running and (
            (cause := _failure_in_log(home, log_bytes)) or time.monotonic() > give_up_at_sec
        ):
            _stop(home)
            raise CannotStart(f"Your service did not start. {cause or ''} Its log is {home.log}.")
        time.sleep(_LOOK_EVERY_SEC)
    assert address
    return Up(address, about_reboots)


def _failure_in_log(home: Home, after_bytes: int) -> str | None:
    with home.log.open(errors="replace") as log:
        log.seek(after_bytes)
        lines = [line.strip() for line in log if line.startswith(FAILURE_MARK)]
    return lines[-1].removeprefix(FAILURE_MARK) if lines else None


def _stop(home: Home) -> None:
    for manager in MANAGERS:
        manager.stop()
    _wait(lambda: home.address() or not home.is_running)
    if address := home.address():
        with suppress(ProcessLookupError):
            os.kill(address.pid, signal.SIGTERM)
    if not _wait(lambda: not home.is_running):
        raise CannotStart(f"Your service has not stopped. Its log is {home.log}.")


def _wait(is_over: Callable[[], object]) -> bool:
    give_up_at_sec = time.monotonic() + STOP_WITHIN_SEC
    while not is_over():
        if time.monotonic() > give_up_at_sec:
            return False
        time.sleep(_LOOK_EVERY_SEC)
    return True


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    home.make_folders()
    with (home.state / "control.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
