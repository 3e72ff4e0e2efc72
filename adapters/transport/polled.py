"""What both HTTP transports share: who drives their sockets, and when."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.adapters.transport.watcher import Watcher
from agentcron.core.ports.transport import Reply, Request

_AWAY_SEC = 0.05
_LONGEST_TURN_SEC = 60


class PolledTransport(ABC):
    """The caller's thread drives every request, which is quickest. While it is away, as in a slow
    store call, a thread stands in for it, so that no request runs out of time by standing still.

    Only one of the two is ever inside `_begin`, `_turn` or `_drop_all`.
    """

    def __init__(self) -> None:
        self._watcher = Watcher()
        self._driving = threading.Lock()
        self._stand_ins = ElasticThreads("agentcron-stand-in")
        self._has_stand_in = self._has_called = self._is_caller_waiting = False
        self._unanswered_count = 0
        self._uncollected: list[Reply] = []

    def submit(self, request: Request) -> None:
        self._take_over()
        try:
            self._unanswered_count += 1
            self._begin(request)
            if not self._has_stand_in:
                with suppress(RuntimeError):  # With no thread to be had, `collect` still works.
                    self._stand_ins.run(self._stand_in)
                    self._has_stand_in = True
        finally:
            self._driving.release()

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        self._take_over()
        try:
            until_sec = time.monotonic() + wait_ms / 1000
            self._drive(0 if self._uncollected else wait_ms / 1000)
            while not self._uncollected and (wait_sec := until_sec - time.monotonic()) > 0:
                self._drive(wait_sec)
            replies, self._uncollected = self._uncollected, []
            return replies
        finally:
            self._has_called = True
            self._driving.release()

    def close(self) -> None:
        self._take_over()
        try:
            self._unanswered_count = 0
            self._stand_ins.close()
            self._drop_all()
            self._watcher.close()
        finally:
            self._driving.release()

    @abstractmethod
    def _begin(self, request: Request) -> None:
        """Start the request, or leave it for the next turn to start. Never blocks."""

    @abstractmethod
    def _turn(self, wait_sec: float) -> list[Reply]:
        """Wait on the watcher at most once, serve what is ready, and end what is overdue."""

    @abstractmethod
    def _drop_all(self) -> None: ...

    def _drive(self, wait_sec: float) -> None:
        replies = self._turn(wait_sec)
        self._unanswered_count -= len(replies)
        self._uncollected += replies

    def _take_over(self) -> None:
        self._has_called = True
        if not self._driving.acquire(False):
            self._is_caller_waiting = True
            self._watcher.wake()
            self._driving.acquire()
            self._is_caller_waiting = False

    def _stand_in(self) -> None:
        while True:
            self._has_called = False
            time.sleep(_AWAY_SEC)
            if self._has_called or not self._driving.acquire(False):
                continue
            try:
                while self._unanswered_count and not self._is_caller_waiting:
                    self._drive(_LONGEST_TURN_SEC)
                if not self._unanswered_count:
                    self._has_stand_in = False
                    return
            finally:
                self._driving.release()
