"""A worker that belongs to one process of an embedding program."""

import logging
import signal
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from agentcron.adapters.transport.handlers import THREAD_NAME, Handler, HandlerTransport
from agentcron.core.delivery.worker import Worker
from agentcron.core.engine import Engine
from agentcron.core.ports.transport import Transport

FAULT_PAUSE_SEC = 1

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, engine: Engine, handlers: Mapping[str, Handler], webhooks: Transport):
        self.worker = Worker(engine, HandlerTransport(handlers, webhooks), handlers)
        self._stopping = threading.Event()
        self._finished = threading.Event()
        self._started = threading.Lock()

    @property
    def in_background(self) -> bool:
        return self._started.locked()

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._loop, name="agentcron-worker", daemon=True).start()

    def wait(self) -> None:
        """Until the worker has finished, or Ctrl-C or SIGTERM asks that it should."""
        with ExitStack() as restore, suppress(KeyboardInterrupt):
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                restore.callback(signal.signal, signal.SIGTERM, previous)
            self._finished.wait()

    def stop(self) -> None:
        self._stopping.set()
        if not self.in_background:
            self.worker.finish()
        # The worker is waiting for its handlers, so one that calls this cannot wait for it.
        elif threading.current_thread().name != THREAD_NAME:
            self._finished.wait()

    def _loop(self) -> None:
        while not self._stopping.is_set():
            try:
                self.worker.step()
                self.worker.rest()
            except Exception:
                # No supervisor would restart this thread, and nobody would see it gone.
                log.exception("worker fault")
                self._stopping.wait(FAULT_PAUSE_SEC)
        try:
            self.worker.finish()
        finally:
            self._finished.set()
