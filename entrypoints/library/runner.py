"""A worker that belongs to one process of an embedding program."""

import logging
import signal
import threading
from contextlib import ExitStack, suppress
from functools import partial

from agentcron.adapters.transport.handlers import THREAD_NAME, HandlerTransport
from agentcron.core.storage.engine import Engine
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker

FAULT_PAUSE_SEC = 1

log = logging.getLogger(__name__)


class _Shift:
    """One spell of work in the background."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.finished = threading.Event()


class Runner:
    """It can be stopped and started again, from any thread."""

    def __init__(self, engine: Engine, handlers: HandlerTransport, outlets: Outlets) -> None:
        self.handlers = handlers
        self._new_worker = partial(Worker, engine, outlets)
        self._worker: Worker | None = None
        self._shift: _Shift | None = None
        self._starting = threading.Lock()
        # A worker is not thread-safe, so whoever turns or finishes it holds this.
        self._driving = threading.Lock()

    def start(self) -> None:
        with self._starting:
            previous = self._shift
            if previous is None or previous.stopping.is_set():
                # Set before the thread starts, since its first handler may call `stop`.
                self._shift = _Shift()
                work = partial(self._work, self._shift, previous)
                try:
                    threading.Thread(target=work, name="agentcron-worker", daemon=True).start()
                except RuntimeError:
                    self._shift = previous
                    raise

    def wait(self) -> None:
        """Until the worker has finished, or Ctrl-C or SIGTERM asks that it should."""
        with ExitStack() as restore, suppress(KeyboardInterrupt):
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                restore.callback(signal.signal, signal.SIGTERM, previous)
            if shift := self._shift:
                shift.finished.wait()

    def stop(self) -> None:
        if shift := self._shift:
            shift.stopping.set()
            # The worker is waiting for its handlers, so one that calls this cannot wait for it.
            if threading.current_thread().name != THREAD_NAME:
                shift.finished.wait()
        if self._driving.acquire(blocking=False):
            try:
                self._finish()
            finally:
                self._driving.release()

    def run_until(self, end_ms: int) -> None:
        in_background = self._shift and not self._shift.finished.is_set()
        if in_background or not self._driving.acquire(blocking=False):
            raise RuntimeError("The worker is running already. Call stop() first.")
        try:
            self._current_worker().run_until(end_ms)
        finally:
            self._driving.release()

    def _work(self, shift: _Shift, previous: _Shift | None) -> None:
        if previous:
            previous.finished.wait()
        try:
            with self._driving:
                while not shift.stopping.is_set():
                    self._turn(shift)
                self._finish()
        finally:
            shift.finished.set()

    def _turn(self, shift: _Shift) -> None:
        try:
            worker = self._current_worker()
            worker.step()
            worker.rest()
        except Exception:
            # No supervisor would restart this thread, and nobody would see it gone.
            log.exception("worker fault")
            shift.stopping.wait(FAULT_PAUSE_SEC)

    def _current_worker(self) -> Worker:
        self._worker = self._worker or self._new_worker()
        return self._worker

    def _finish(self) -> None:
        """The next worker is a new one: this one would take its time off for a host pause."""
        worker, self._worker = self._worker, None
        if worker:
            worker.finish()
