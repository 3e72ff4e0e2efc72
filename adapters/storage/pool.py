"""A few connections to a database server, shared by the threads of one process."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

from agentcron.adapters.deadline import Deadline
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable

# Twelve processes fit within PostgreSQL's default max_connections.
MAX_CONNECTIONS = 8
CONNECT_SEC = 2
"""For each address, where there are several to try."""


class Misconfigured(StoreNeedsRepair):
    """The URL or the server's setup is wrong, so even a worker does not wait at its start."""


class Pooled(Protocol):
    deadline: Deadline
    """That of the call in progress."""

    def is_stale(self) -> bool:
        """Whether the server hung up while this was idle. Does not wait."""

    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=Pooled)


class Pool(Generic[Connection]):
    """Never repeats a command: after a lost reply, that could apply a write twice."""

    def __init__(
        self,
        connect: Callable[[Deadline], Connection],
        explain: Callable[[Exception], StoreUnavailable],
        deadline_ms: int,
    ) -> None:
        self._connect = connect
        self._explain = explain
        self._deadline_ms = deadline_ms
        self.start_afresh()
        _all_pools.add(self)

    def start_afresh(self) -> None:
        """Forget connections without a goodbye, which in a forked child would end the parent's."""
        self._idle: deque[Connection] = deque()
        self._vacancies = threading.Semaphore(MAX_CONNECTIONS)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """For a store's first calls. Leaves nothing open, as the process may be about to fork."""
        try:
            yield
        except Misconfigured as error:
            raise CannotStart(str(error)) from None
        finally:
            self.close()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """One deadline covers the wait for a connection and everything that is done with it.

        It starts again on a new connection, or a host that is silent would use it up every time.
        """
        deadline = Deadline(self._deadline_ms)
        vacancies = self._vacancies
        if not vacancies.acquire(timeout=self._deadline_ms / 1000):
            raise self._explain(TimeoutError())
        connection = None
        try:
            if (connection := self._take_idle()) is None:
                connection = self._connect(deadline)
                deadline = Deadline(self._deadline_ms)
            connection.deadline = deadline
            yield connection
        except BaseException as error:
            if connection:
                connection.close()
            # What broke this one may have broken the others without a sign.
            self.close()
            if isinstance(error, CannotStart) or not isinstance(error, Exception):
                raise
            # A driver's own text can quote stored data, or a password.
            raise self._explain(error) from None
        else:
            self._idle.append(connection)
        finally:
            vacancies.release()

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> Connection | None:
        with suppress(IndexError):
            while (connection := self._idle.pop()).is_stale():
                connection.close()
            return connection
        return None


_all_pools: weakref.WeakSet[Pool[Any]] = weakref.WeakSet()


def _start_all_afresh() -> None:
    for pool in _all_pools:
        pool.start_afresh()


os.register_at_fork(after_in_child=_start_all_afresh)
