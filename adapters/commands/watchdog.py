"""Stops a command and all that it started: when its runner asks, or when that is itself killed.

A marker, `NAME=value` in the command's environment, tells its processes from others. Run as a
script with the marker, this reads the command's process id from a pipe that only the runner holds.
If it is still running when the pipe closes, the runner has died.
"""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil

ORPHAN_GRACE_SEC = 0.5
"""Less than the shortest lease that may be left, so that no retry has begun."""
_LOOK_EVERY_SEC = 0.02


def stop_command(pid: int | None, marker: str, grace_sec: float) -> None:
    """Send SIGTERM, and then SIGKILL once the command has exited or the grace is over."""
    family = _family(pid, marker, set())
    try:
        _send(family, signal.SIGTERM)
        deadline_sec = time.monotonic() + grace_sec
        leader = [process for process in family if process.pid == pid]
        while any(map(_is_alive, leader)) and time.monotonic() < deadline_sec:
            time.sleep(_LOOK_EVERY_SEC)
    finally:
        killed: set[psutil.Process] = set()
        # Again, for any that were started while the others were being listed.
        while family := _family(pid, marker, family) - killed:
            _send(family, signal.SIGKILL)
            killed |= family


def _family(pid: int | None, marker: str, known: set[psutil.Process]) -> set[psutil.Process]:
    """The processes that the command started.

    A child may leave the command's session, clear its environment, or lose its parent. It is found
    unless it has done all three.
    """
    family, (name, _, value) = set(), marker.partition("=")
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process not in family and (
                process in known
                or os.getsid(process.pid) == pid
                or process.environ().get(name) == value
            ):
                family.update([process, *process.children(recursive=True)])
    return family


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _send(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


if __name__ == "__main__":
    told = sys.stdin.read()
    stop_command(int(told) if told else None, sys.argv[1], ORPHAN_GRACE_SEC)
