"""Keep-alive connections, each pinned to the address that it was vetted for."""

import socket
import ssl
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

from urllib3.util import wait_for_read

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.dialing import Dialer, start_connecting
from agentcron.adapters.transport.limits import MAX_IDLE_SEC, max_kept_connections
from agentcron.core.wire.urls import Url

_Route = tuple[str, str]
"""An origin and an address. The name is part of it because the certificate was checked for it."""


class ConnectionPool:
    """Lends sockets to any thread. Each must come back through `release`."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._max_idle = max_kept_connections()
        self._lock = threading.Lock()
        self._lent: dict[socket.socket, _Route] = {}
        self._idle_by_route: dict[_Route, list[socket.socket]] = {}
        self._idle_oldest_first: OrderedDict[socket.socket, tuple[_Route, float]] = OrderedDict()
        self._closed = False

    def reuse(self, target: Url, addresses: Sequence[str]) -> socket.socket | None:
        for address in addresses:
            while sock := self._lend_idle((target.origin, address)):
                if _is_quiet(sock):
                    return sock
                self.release(sock, reusable=False)
        return None

    def open(self, target: Url, addresses: Sequence[str], deadline: Deadline) -> socket.socket:
        if not self._closed:
            address, sock = self._dialer.dial(target, addresses, deadline)
            with self._lock:
                if not self._closed:
                    self._lent[sock] = (target.origin, address)
                    return sock
            sock.close()
        raise ConnectionAbortedError

    def start_opening(self, target: Url, address: str) -> socket.socket:
        """A plain socket that may still be connecting. Never blocks."""
        sock = start_connecting(address, target.port)
        with self._lock:
            self._lent[sock] = (target.origin, address)
        return sock

    def release(self, sock: socket.socket, *, reusable: bool) -> None:
        with self._lock:
            route = self._lent.pop(sock)
            if reusable and not self._closed:
                self._idle_by_route.setdefault(route, []).append(sock)
                self._idle_oldest_first[sock] = (route, time.monotonic() + MAX_IDLE_SEC)
                self._trim(self._max_idle)
                return
        sock.close()

    def idle_count(self, target: Url) -> int:
        origin = target.origin
        with self._lock:
            return sum(len(idle) for at, idle in self._idle_by_route.items() if at[0] == origin)

    def close_expired(self) -> None:
        with self._lock:
            self._trim(self._max_idle)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._trim(0)
            for sock in self._lent:
                # Not SSLSocket.shutdown, after which the borrower's next send is plain text.
                with suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def _lend_idle(self, route: _Route) -> socket.socket | None:
        with self._lock:
            self._trim(self._max_idle)
            if route not in self._idle_by_route:
                return None
            sock = self._idle_by_route[route][-1]
            self._remove_idle(sock)
            self._lent[sock] = route
            return sock

    def _trim(self, max_idle: int) -> None:
        while self._idle_oldest_first:
            sock, (_, expiry_sec) = next(iter(self._idle_oldest_first.items()))
            if len(self._idle_oldest_first) <= max_idle and time.monotonic() < expiry_sec:
                return
            self._remove_idle(sock)
            sock.close()

    def _remove_idle(self, sock: socket.socket) -> None:
        route, _ = self._idle_oldest_first.pop(sock)
        self._idle_by_route[route].remove(sock)
        if not self._idle_by_route[route]:
            del self._idle_by_route[route]


def _is_quiet(sock: socket.socket) -> bool:
    """Anything to read is the receiver's goodbye, or bytes that answer no request."""
    if not wait_for_read(sock, timeout=0):
        return True
    try:
        sock.recv(1)
    except OSError as error:
        return isinstance(error, ssl.SSLWantReadError)  # Only TLS's own, such as session tickets.
    return False
