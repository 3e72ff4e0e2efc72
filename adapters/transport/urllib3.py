"""The default transport: a thread for each request in flight."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.dialing import tls_context
from agentcron.adapters.transport.exchange import ClosedUnanswered, encode, exchange
from agentcron.adapters.transport.failures import failure_of
from agentcron.adapters.transport.pool import ConnectionPool
from agentcron.adapters.transport.resolver import Lookups, Resolver, system_resolver
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.adapters.transport.warmup import Warmup
from agentcron.core.errors import Refusal
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.targets import parse_target


class Urllib3Transport:
    def __init__(
        self,
        guard: AddressGuard,
        *,
        ca_bundle: str | None = None,
        resolve: Resolver = system_resolver,
    ) -> None:
        self._lookups = Lookups(guard, resolve)
        self._pool = ConnectionPool(tls_context(ca_bundle))
        self._threads = ElasticThreads("agentcron-send")
        self._warmup = Warmup(self._lookups, self._pool, self._threads)
        self._replies: SimpleQueue[Reply] = SimpleQueue()

    def prepare(self, url: str, connections: int) -> None:
        with suppress(Refusal, RuntimeError):
            target = parse_target(url)
            self._lookups.prepare(target)
            self._warmup.expect(target, connections)

    def submit(self, request: Request) -> None:
        deadline = Deadline(request.timeout_ms)
        try:
            self._threads.run(partial(self._attempt, request, deadline))
        except RuntimeError as error:
            self._replies.put(_failed(request, deadline, error))

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        self._pool.close_expired()
        try:
            first = self._replies.get(timeout=max(wait_ms, 0) / 1000)
        except Empty:
            return []
        return [first, *(self._replies.get() for _ in range(self._replies.qsize()))]

    def close(self) -> None:
        self._warmup.close()
        self._threads.close()
        self._lookups.close()
        self._pool.close()

    def _attempt(self, request: Request, deadline: Deadline) -> None:
        try:
            reply = self._send(request, deadline)
        except Exception as error:
            reply = _failed(request, deadline, error)
        self._replies.put(reply)

    def _send(self, request: Request, deadline: Deadline) -> Reply:
        target = parse_target(request.url)
        message = encode(request, target)
        found = self._lookups.start(target).result(deadline.remaining_sec())
        addresses = self._lookups.vet(target, found)
        if idle := self._pool.reuse(target, addresses):
            # The receiver may have closed it a moment ago, with the news still on its way.
            with suppress(ClosedUnanswered):
                return self._send_on(idle, message, request, deadline)
        fresh = self._pool.open(target, addresses, deadline)
        return self._send_on(fresh, message, request, deadline)

    def _send_on(
        self, sock: socket.socket, message: bytes, request: Request, deadline: Deadline
    ) -> Reply:
        reusable = False
        try:
            reply, reusable = exchange(sock, message, request, deadline)
        finally:
            self._pool.release(sock, reusable=reusable)
        return reply


def _failed(request: Request, deadline: Deadline, error: Exception) -> Reply:
    return Reply(request.id, deadline.elapsed_ms(), failure=failure_of(error))
