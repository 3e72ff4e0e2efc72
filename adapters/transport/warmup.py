"""Getting the urllib3 transport's threads and connections ready for a burst."""

import time
from collections import OrderedDict
from contextlib import suppress
from functools import partial

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.pool import ConnectionPool
from agentcron.adapters.transport.resolver import Lookups
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.wire.urls import Url

_HINT_MS = 3000
_MAX_THREADS_AHEAD = 2560


class Warmup:
    """Its own threads do the work, so that the caller waits for none of it."""

    def __init__(self, lookups: Lookups, pool: ConnectionPool, senders: ElasticThreads) -> None:
        self._lookups = lookups
        self._pool = pool
        self._senders = senders
        self._starter = ElasticThreads("agentcron-warmup", max_threads=1)
        self._hints: OrderedDict[str, tuple[int, float]] = OrderedDict()
        """By origin, oldest first: how many connections, and until when."""
        self._expected = 0

    def expect(self, target: Url, connections: int) -> None:
        now_sec = time.monotonic()
        while self._hints and next(iter(self._hints.values()))[1] <= now_sec:
            self._expected -= self._hints.popitem(last=False)[1][0]
        known, until_sec = self._hints.get(target.origin, (0, now_sec + _HINT_MS / 1000))
        if connections > known:
            self._hints[target.origin] = connections, until_sec
            self._expected += connections - known
            self._starter.run(partial(self._start, target, range(known, connections)))

    def close(self) -> None:
        self._starter.close()

    def _start(self, target: Url, numbers: range) -> None:
        with suppress(RuntimeError):
            self._senders.grow_to(min(self._expected, _MAX_THREADS_AHEAD))
            # Plain http gains little, and often ends at a server that takes one caller at a
            # time, which a silent connection would hold up.
            if target.scheme == "https":
                idle_count = self._pool.idle_count(target)
                for _ in range(max(numbers.start, idle_count), numbers.stop):
                    self._senders.run(partial(self._connect, target))

    def _connect(self, target: Url) -> None:
        deadline = Deadline(_HINT_MS)
        with suppress(OSError, AttemptFailed, RuntimeError):
            found = self._lookups.start(target).result(deadline.remaining_sec())
            sock = self._pool.open(target, self._lookups.vet(target, found), deadline)
            self._pool.release(sock, reusable=True)
