"""Opening a connection to vetted addresses, within the deadline."""

import errno
import selectors
import socket
import ssl
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from urllib3.util import create_urllib3_context

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.proxy import Proxy, tunnel_share_ms
from agentcron.adapters.transport.resolver import Lookups
from agentcron.adapters.transport.tunnel import open_tunnel
from agentcron.core.base.errors import CannotStart
from agentcron.core.wire.urls import Url

_HEAD_START_SEC = 0.25


def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    context = create_urllib3_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca_bundle is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(ca_bundle)
    except OSError as error:
        raise CannotStart(
            f"AGENTCRON_CA_BUNDLE must name a file of PEM certificates. {ca_bundle}: {error}"
        ) from error
    return context


@dataclass(frozen=True)
class Dialer:
    tls: ssl.SSLContext
    proxy: Proxy | None
    lookups: Lookups
    """Only for the proxy's own name."""

    def direct(self, addresses: Sequence[str]) -> Sequence[str]:
        return self.proxy.direct(addresses) if self.proxy else addresses

    def dial(
        self, target: Url, addresses: Sequence[str], deadline: Deadline
    ) -> tuple[str, socket.socket]:
        """The first address to accept, and its non-blocking socket. For https, TLS is set up."""
        if direct := self.direct(addresses):
            address, sock = _race(direct, target.port, deadline)
        else:
            address, sock = self._first_tunnel(addresses, target.port, deadline)
        try:
            if target.scheme == "https":
                sock.settimeout(deadline.remaining_sec())  # It covers the whole handshake.
                sock = self.tls.wrap_socket(sock, server_hostname=target.host.removesuffix("."))
                sock.setblocking(False)
        except BaseException:
            sock.close()
            raise
        return address, sock

    def _first_tunnel(
        self, addresses: Sequence[str], port: int, deadline: Deadline
    ) -> tuple[str, socket.socket]:
        for address in addresses[:-1]:
            with suppress(OSError):
                share = Deadline(tunnel_share_ms(deadline.remaining_sec()))
                return address, self._tunnel(address, port, share)
        return addresses[-1], self._tunnel(addresses[-1], port, deadline)

    def _tunnel(self, address: str, port: int, deadline: Deadline) -> socket.socket:
        assert self.proxy
        found = self.lookups.start(self.proxy.url).result(deadline.remaining_sec())
        _, sock = _race(found, self.proxy.url.port, deadline)
        try:
            open_tunnel(sock, self.proxy, address, port, deadline)
        except BaseException:
            sock.close()
            raise
        return sock


def _race(addresses: Sequence[str], port: int, deadline: Deadline) -> tuple[str, socket.socket]:
    """Each address joins when the one before has failed or had its head start (RFC 8305)."""
    untried = deque(addresses)
    connecting: dict[str, socket.socket] = {}
    selector = selectors.PollSelector()
    try:
        while untried or connecting:
            wait_sec = deadline.remaining_sec()
            if untried:
                address = untried.popleft()
                if address in connecting:
                    continue
                try:
                    connecting[address] = start_connecting(address, port)
                except OSError:
                    continue
                selector.register(connecting[address], selectors.EVENT_WRITE, address)
            if untried:
                wait_sec = min(_HEAD_START_SEC, wait_sec / (len(untried) + 1))
            for key, _ in selector.select(wait_sec):
                sock = connecting.pop(key.data)
                if not sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    return key.data, sock
                selector.unregister(sock)
                sock.close()
        raise ConnectionError
    finally:
        for sock in connecting.values():
            sock.close()


def start_connecting(address: str, port: int) -> socket.socket:
    """A non-blocking socket, which becomes writable when it has connected or failed."""
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sock.connect_ex((address, port)) not in (0, errno.EINPROGRESS):
        sock.close()
        raise ConnectionError
    return sock
