"""The fast transport: every request in flight shares the caller's thread."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from agentcron.adapters.transport.curl_route import Route, route_to
from agentcron.adapters.transport.dialing import tls_context
from agentcron.adapters.transport.failures import failure_of
from agentcron.adapters.transport.limits import EXPIRY_STEP_SEC
from agentcron.adapters.transport.polled import PolledTransport
from agentcron.adapters.transport.proxy import Proxy
from agentcron.adapters.transport.resolver import Lookups, Resolver, system_resolver
from agentcron.core.base.errors import CannotStart, Refusal
from agentcron.core.ports.transport import Failure, Reply, Request
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import Url, parse_url

try:
    import pycurl
except ImportError:
    raise CannotStart(
        "AGENTCRON_TRANSPORT=curl needs pycurl: pip install 'agentcron[curl]'."
    ) from None

from agentcron.adapters.transport.curl_handle import Handle
from agentcron.adapters.transport.curl_loop import CurlLoop

_MAX_ROUTES = 4096

_Lookup = Future[Sequence[str]]


class _Attempt(NamedTuple):
    request: Request
    started_sec: float
    ends_sec: float

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.started_sec) * 1000)


class CurlTransport(PolledTransport):
    """Deadlines are kept here, since libcurl would call a reply that waits unread a timeout."""

    def __init__(
        self,
        guard: AddressGuard,
        *,
        ca_bundle: str | None = None,
        resolve: Resolver = system_resolver,
        proxy: Proxy | None = None,
    ) -> None:
        if ca_bundle:
            tls_context(ca_bundle)  # libcurl would find a bad one only at the first handshake.
        super().__init__()
        self._ca_bundle, self._proxy = ca_bundle, proxy
        self._lookups = Lookups(guard, resolve)
        self._loop = CurlLoop(self._watcher)
        self._spare: list[Handle] = []
        self._resolving: dict[_Lookup, list[_Attempt]] = {}
        self._has_resolved = False
        self._routes: dict[tuple[_Lookup, str, int], Route] = {}
        self._sending: dict[pycurl.Curl, tuple[Handle, _Attempt]] = {}
        self._expire_at_sec = math.inf
        self._replies: list[Reply] = []

    def prepare(self, url: str, connections: int) -> None:
        """Opens no connection, since libcurl lends none that it opened without a request."""
        with suppress(Refusal, RuntimeError):
            self._lookups.prepare(parse_url(url))

    def _begin(self, request: Request) -> None:
        now_sec = time.monotonic()
        attempt = _Attempt(request, now_sec, now_sec + request.timeout_ms / 1000)
        if attempt.ends_sec < self._expire_at_sec:
            self._expire_at_sec = attempt.ends_sec
        try:
            target = parse_url(request.url)
            lookup = self._lookups.start(target)
        except (Refusal, RuntimeError) as error:
            self._fail(attempt, failure_of(error))
            return
        if (lookup, target.scheme, target.port) in self._routes or lookup.done():
            self._send(attempt, target, lookup)
        elif lookup in self._resolving:
            self._resolving[lookup].append(attempt)
        else:
            self._resolving[lookup] = [attempt]
            lookup.add_done_callback(self._on_resolved)

    def _turn(self, wait_sec: float) -> list[Reply]:
        now_sec = time.monotonic()
        wait_sec = 0 if self._replies else min(wait_sec, self._expire_at_sec - now_sec)
        for curl, error in self._loop.turn(wait_sec):
            self._finish(curl, error, may_restart=error != pycurl.E_OK)
        # By the time from before the turn, so whatever had arrived by then has been read.
        if now_sec >= self._expire_at_sec:
            self._expire(now_sec)
        if self._has_resolved:
            self._send_resolved()
        replies, self._replies = self._replies, []
        return replies

    def _drop_all(self) -> None:
        self._lookups.close()
        self._resolving.clear()
        for curl in list(self._sending):
            self._finish(curl, pycurl.E_OPERATION_TIMEDOUT)
        while self._spare:
            self._spare.pop().curl.close()
        self._loop.close()

    def _on_resolved(self, _: _Lookup) -> None:
        """Called on the lookup's thread."""
        self._has_resolved = True
        self._watcher.wake()

    def _send_resolved(self) -> None:
        self._has_resolved = False
        for lookup in [each for each in self._resolving if each.done()]:
            for attempt in self._resolving.pop(lookup):
                self._send(attempt, parse_url(attempt.request.url), lookup)

    def _send(self, attempt: _Attempt, target: Url, lookup: _Lookup) -> None:
        try:
            route = self._route(target, lookup)
            handle = self._spare.pop() if self._spare else Handle(self._ca_bundle)
            handle.load(attempt.request, route, target.path, attempt.ends_sec)
        except Exception as error:
            self._fail(attempt, failure_of(error))
            return
        self._sending[handle.curl] = handle, attempt
        self._loop.start(handle.curl)

    def _route(self, target: Url, lookup: _Lookup) -> Route:
        key = lookup, target.scheme, target.port
        if route := self._routes.get(key):
            return route
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        addresses = self._lookups.vet(target, lookup.result())
        route = self._routes[key] = route_to(target, addresses, self._proxy)
        return route

    def _finish(self, curl: pycurl.Curl, error: int, *, may_restart: bool = False) -> None:
        handle, attempt = self._sending.pop(curl)
        self._loop.remove(curl)
        if may_restart and handle.reload(error, attempt.ends_sec):
            self._sending[curl] = handle, attempt
            self._loop.start(curl)
            return
        self._replies.append(handle.reply(attempt.request.id, attempt.elapsed_ms(), error))
        self._spare.append(handle)  # A new one would cost as much as a request.

    def _fail(self, attempt: _Attempt, failure: Failure) -> None:
        """Ends an attempt that libcurl was never given."""
        reply = Reply(attempt.request.id, attempt.elapsed_ms(), failure=failure, is_unsent=True)
        self._replies.append(reply)

    def _expire(self, now_sec: float) -> None:
        next_sec = math.inf
        for curl, (_, attempt) in list(self._sending.items()):
            if attempt.ends_sec <= now_sec:
                self._finish(curl, pycurl.E_OPERATION_TIMEDOUT)
            else:
                next_sec = min(next_sec, attempt.ends_sec)
        for attempts in self._resolving.values():
            for attempt in attempts:
                if attempt.ends_sec <= now_sec:
                    self._fail(attempt, "timeout")
                else:
                    next_sec = min(next_sec, attempt.ends_sec)
            attempts[:] = [each for each in attempts if each.ends_sec > now_sec]
        self._expire_at_sec = max(next_sec, now_sec + EXPIRY_STEP_SEC)
