"""The default transport. Threads look up names and connect, and the caller's thread does the rest.

A thread for each request would spend more time queueing for the interpreter lock than sending.
"""

import math
import socket
import time
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.dialing import Dialer, tls_context
from agentcron.adapters.transport.exchange import ClosedUnanswered, encode, exchange
from agentcron.adapters.transport.failures import failure_of
from agentcron.adapters.transport.limits import EXPIRY_STEP_SEC
from agentcron.adapters.transport.polled import PolledTransport
from agentcron.adapters.transport.pool import ConnectionPool
from agentcron.adapters.transport.proxy import Proxy
from agentcron.adapters.transport.resolver import Lookups, Resolver, system_resolver
from agentcron.adapters.transport.sockets import Steps, finish_connecting
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.adapters.transport.warmup import Warmup
from agentcron.core.base.errors import Refusal
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import Url, parse_url

_BURST_REQUESTS = 64
"""With more in flight, plain connections are opened without a thread, for the same reason."""
_LAST_READS = 16
"""At a deadline, these take in a reply that came in time but had to wait for `collect`."""


class _Attempt(NamedTuple):
    request: Request
    target: Url
    message: bytes
    deadline: Deadline
    ends_sec: float


class _Flight(NamedTuple):
    """An attempt that has a connection."""

    attempt: _Attempt
    fd: int
    steps: Steps[Reply]
    is_reused: bool


class Urllib3Transport(PolledTransport):
    def __init__(
        self,
        guard: AddressGuard,
        *,
        ca_bundle: str | None = None,
        resolve: Resolver = system_resolver,
        proxy: Proxy | None = None,
    ) -> None:
        self._lookups = Lookups(guard, resolve)
        self._dialer = Dialer(tls_context(ca_bundle), proxy, self._lookups)
        super().__init__()
        self._pool = ConnectionPool(self._dialer)
        self._threads = ElasticThreads("agentcron-send")
        self._warmup = Warmup(self._lookups, self._pool, self._threads)
        # Only these two queues are shared with the threads.
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        self._to_watch: SimpleQueue[tuple[_Flight, int]] = SimpleQueue()
        self._watched: dict[int, _Flight] = {}
        self._expire_at_sec = math.inf

    def prepare(self, url: str, connections: int) -> None:
        with suppress(Refusal, RuntimeError):
            target = parse_url(url)
            self._lookups.prepare(target)
            self._warmup.expect(target, connections)

    def _begin(self, request: Request) -> None:
        deadline = Deadline(request.timeout_ms)
        is_burst = self._unanswered_count > _BURST_REQUESTS
        try:
            target = parse_url(request.url)
            ends_sec = time.monotonic() + deadline.remaining_sec()
            attempt = _Attempt(request, target, encode(request, target), deadline, ends_sec)
            lookup = self._lookups.start(target)
            addresses = self._lookups.vet(target, lookup.result()) if lookup.done() else ()
            if idle := self._pool.reuse(target, addresses):
                self._start(attempt, idle, is_reused=True)
            elif (
                is_burst
                and target.scheme == "http"
                and len(direct := self._dialer.direct(addresses)) == 1
            ):
                sock = self._pool.start_opening(target, direct[0])
                steps = self._connect_and_exchange(attempt, sock)
                self._advance(_Flight(attempt, sock.fileno(), steps, is_reused=False))
            else:
                self._threads.run(partial(self._connect, attempt, is_first=True))
        except Exception as error:
            self._fail(request, deadline, error, is_unsent=True)

    def _turn(self, wait_sec: float) -> list[Reply]:
        self._pool.close_expired()
        self._watch_waiting()
        now_sec = time.monotonic()
        wait_sec = min(wait_sec, self._expire_at_sec - now_sec) if self._replies.empty() else 0
        for fd in self._watcher.ready(wait_sec):
            self._resume(fd)
        if now_sec >= self._expire_at_sec:
            self._expire(now_sec)
        return [self._replies.get() for _ in range(self._replies.qsize())]

    def _drop_all(self) -> None:
        self._warmup.close()
        self._threads.close()
        self._lookups.close()
        self._pool.close()
        while not self._to_watch.empty():
            self._to_watch.get()[0].steps.close()
        while self._watched:
            self._watched.popitem()[1].steps.close()

    def _connect(self, attempt: _Attempt, *, is_first: bool) -> None:
        """Runs on a thread. It also starts sending, so that a busy caller delays no request."""
        request, target, _, deadline, _ = attempt
        try:
            found = self._lookups.start(target).result(deadline.remaining_sec())
            addresses = self._lookups.vet(target, found)
            idle = self._pool.reuse(target, addresses) if is_first else None
            sock = idle or self._pool.open(target, addresses, deadline)
            self._start(attempt, sock, is_reused=idle is not None)
        except Exception as error:
            self._fail(request, deadline, error, is_unsent=is_first)
        self._watcher.wake()

    def _start(self, attempt: _Attempt, sock: socket.socket, *, is_reused: bool) -> None:
        self._advance(_Flight(attempt, sock.fileno(), self._exchange(attempt, sock), is_reused))

    def _connect_and_exchange(self, attempt: _Attempt, sock: socket.socket) -> Steps[Reply]:
        request, _, _, deadline, _ = attempt
        try:
            yield from finish_connecting(sock, deadline)
        except BaseException as error:
            self._pool.release(sock, reusable=False)
            if not isinstance(error, OSError):
                raise
            return Reply(request.id, deadline.elapsed_ms(), None, failure_of(error), is_unsent=True)
        return (yield from self._exchange(attempt, sock))

    def _exchange(self, attempt: _Attempt, sock: socket.socket) -> Steps[Reply]:
        request, _, message, deadline, _ = attempt
        reusable = False
        try:
            reply, reusable = yield from exchange(sock, message, request, deadline)
        finally:
            self._pool.release(sock, reusable=reusable)
        return reply

    def _advance(self, flight: _Flight, *, is_overdue: bool = False) -> None:
        """Goes on until the flight ends, or must wait for its socket."""
        attempt, steps = flight.attempt, flight.steps
        try:
            if is_overdue:
                for _ in range(_LAST_READS):
                    next(steps)
                steps.throw(TimeoutError())
            self._to_watch.put((flight, next(steps)))
        except StopIteration as end:
            self._replies.put(end.value)
        except Exception as error:
            if isinstance(error, ClosedUnanswered) and flight.is_reused:
                self._reconnect(attempt)
            else:
                self._fail(attempt.request, attempt.deadline, error)

    def _reconnect(self, attempt: _Attempt) -> None:
        """The receiver had closed the kept connection, with the news still on its way."""
        try:
            self._threads.run(partial(self._connect, attempt, is_first=False))
        except RuntimeError as error:
            self._fail(attempt.request, attempt.deadline, error)

    def _watch_waiting(self) -> None:
        for _ in range(self._to_watch.qsize()):
            flight, events = self._to_watch.get()
            self._watched[flight.fd] = flight
            self._watcher.add(flight.fd, events)
            self._expire_at_sec = min(self._expire_at_sec, flight.attempt.ends_sec)

    def _resume(self, fd: int, *, is_overdue: bool = False) -> None:
        self._watcher.discard(fd)
        self._advance(self._watched.pop(fd), is_overdue=is_overdue)

    def _expire(self, now_sec: float) -> None:
        self._watch_waiting()
        next_sec = math.inf
        for fd, flight in list(self._watched.items()):
            if flight.attempt.ends_sec <= now_sec:
                self._resume(fd, is_overdue=True)
            else:
                next_sec = min(next_sec, flight.attempt.ends_sec)
        self._expire_at_sec = max(next_sec, now_sec + EXPIRY_STEP_SEC)

    def _fail(
        self, request: Request, deadline: Deadline, error: Exception, *, is_unsent: bool = False
    ) -> None:
        failure, duration_ms = failure_of(error), deadline.elapsed_ms()
        self._replies.put(Reply(request.id, duration_ms, failure=failure, is_unsent=is_unsent))
