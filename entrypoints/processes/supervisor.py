"""Keeps child processes running: restarts one that dies or stops ticking, and leaves no orphan.

Time here is a count of the supervisor's own turns. A laptop that sleeps, or a machine that is
paused, stops the count along with the children, so it never makes a healthy child look stalled.
"""

import logging
import mmap
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from agentcron.entrypoints.config.logs import flush_logs
from agentcron.entrypoints.processes.signals import StopSignals

log = logging.getLogger(__name__)

Task = Callable[[Callable[[], bool]], None]
"""Runs in a child, and calls its argument every few seconds at least, until that returns False."""

STALL_SEC = 30.0
_TURN_SEC = 0.1
_FIRST_BACKOFF_SEC = 0.1
_MAX_BACKOFF_SEC = 10.0
_STABLE_SEC = 60.0
# Longer than the longest attempt, and the recording of its outcome.
_STOP_SEC = 45.0


class Supervisor:
    """Starts the children, and keeps them running.

    It forks, so the process must have no open store connection, and no thread but the log's.
    """

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._signals = StopSignals()
        self._children = [_Child(name, task, self._signals) for name, task in tasks.items()]

    def run(self, each_turn: Callable[[], None] = lambda: None) -> None:
        """Watch the children until SIGTERM or Ctrl-C. They are still running when it returns."""
        while self._signals.keep_going():
            for child in self._children:
                child.tend()
            each_turn()
            time.sleep(_TURN_SEC)

    def stop(self) -> None:
        """Lets the children finish their work, unless that drags on or Ctrl-C comes again."""
        log.info("stopping", extra={"fields": {"waiting_for": "attempts in flight"}})
        running = [child.process for child in self._children if child.process]
        for process in running:
            process.terminate()
        for _ in range(round(_STOP_SEC / _TURN_SEC)):
            if self._signals.insisted or not any(process.is_alive() for process in running):
                break
            time.sleep(_TURN_SEC)
        for child in self._children:
            child.kill()


class _Child:
    def __init__(self, name: str, task: Task, signals: StopSignals) -> None:
        self.process: multiprocessing.process.BaseProcess | None = None
        self._name = name
        self._task = task
        self._signals = signals
        self._supervisor_pid = os.getpid()
        self._has_ticked = mmap.mmap(-1, 1)  # One byte that both processes see.
        self._backoff_sec = _FIRST_BACKOFF_SEC
        self._start_in_sec = self._age_sec = self._silent_sec = 0.0

    def tend(self) -> None:
        if self.process is None:
            self._start_in_sec -= _TURN_SEC
            if self._start_in_sec <= 0:
                self._start()
            return
        self._age_sec += _TURN_SEC
        self._silent_sec += _TURN_SEC
        if self._has_ticked[0]:
            self._has_ticked[0] = 0
            self._silent_sec = 0
        if not self.process.is_alive():
            self._restart_later("child died", exit_code=self.process.exitcode)
        elif self._silent_sec > STALL_SEC:
            self._restart_later("child stalled", silent_sec=round(self._silent_sec))

    def kill(self) -> None:
        """Ends the child and whatever it started."""
        if self.process and self.process.pid:
            self.process.kill()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.join()
            self.process = None

    def _start(self) -> None:
        self._age_sec = self._silent_sec = 0
        process = multiprocessing.get_context("fork").Process(target=self._run_in_child)
        try:
            process.start()
        except OSError as problem:
            self._restart_later("child could not start", cause=problem.strerror)
        else:
            self.process = process

    def _restart_later(self, event: str, **details: object) -> None:
        self.kill()
        if self._age_sec > _STABLE_SEC:
            self._backoff_sec = _FIRST_BACKOFF_SEC
        self._start_in_sec = self._backoff_sec
        self._backoff_sec = min(2 * self._backoff_sec, _MAX_BACKOFF_SEC)
        fields = {"child": self._name, **details, "restart_in_sec": self._start_in_sec}
        log.error(event, extra={"fields": fields})

    def _run_in_child(self) -> None:
        # Out of the terminal's reach, and with a process group that can be ended as a whole.
        os.setsid()
        try:
            self._task(self._tick)
        except Exception:
            log.exception("child failed", extra={"fields": {"child": self._name}})
            sys.exit(1)
        finally:
            flush_logs()  # A child ends without running exit hooks.

    def _tick(self) -> bool:
        self._has_ticked[0] = 1
        is_orphan = os.getppid() != self._supervisor_pid
        return self._signals.keep_going() and not is_orphan
