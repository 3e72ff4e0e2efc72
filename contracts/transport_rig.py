"""A transport under test, and its surroundings.

Every address here is a loopback port that the test itself holds, so even a transport with a
broken guard reaches nothing else.
"""

import socket
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import pytest
import trustme

from agentcron.adapters.transport.resolver import Resolver
from agentcron.contracts.receivers import (
    OK,
    Behaviour,
    Receiver,
    answers,
)
from agentcron.core.ports.transport import Reply, Request, Transport
from agentcron.core.wire.addresses import AddressGuard

ALLOWED, REFUSED, ALSO_ALLOWED = "127.0.0.1", "127.0.0.2", "127.0.0.3"
PATIENT_MS = 20_000


class Rig:
    """A transport under test, with its receivers, its names and its certificate authority."""

    transport: Transport

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.authority = trustme.CA()
        self.names = {"hook.test": [ALLOWED], "other.test": [ALLOWED]}
        self.lookups: list[str] = []
        self.unstick = threading.Event()
        stack.callback(self.unstick.set)

    def resolve(self, host: str) -> Sequence[str]:
        self.lookups.append(host)
        if host == "stuck.test":
            self.unstick.wait()
        if host not in self.names:
            raise socket.gaierror
        return self.names[host]

    def receiver(self, behaviour: Behaviour | None = None, **options: Any) -> Receiver:
        return self.stack.enter_context(Receiver(behaviour or answers(OK), **options))

    def certificate(self, name: str, authority: trustme.CA | None = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (authority or self.authority).issue_cert(name).configure_cert(context)
        return context

    def submit(self, port: int, site: str = "http://hook.test", **changes: Any) -> None:
        request = Request("r", f"{site}:{port}/secret?a=%2f", {}, b"{}", PATIENT_MS)
        self.transport.submit(request._replace(**changes))

    def collect(self, count: int) -> list[Reply]:
        replies: list[Reply] = []
        while len(replies) < count:
            ready = self.transport.collect(PATIENT_MS // 2)
            assert ready, "a request got no reply"
            replies += ready
        return replies

    def send(self, port: int, site: str = "http://hook.test", **changes: Any) -> Reply:
        self.submit(port, site, **changes)
        (reply,) = self.collect(1)
        assert (reply.status is None) != (reply.failure is None), reply
        return reply


@contextmanager
def open_rig(
    make_transport: Callable[[AddressGuard, str, Resolver], Transport], directory: Path
) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig = Rig(stack)
        ca_bundle = str(directory / "ca.pem")
        rig.authority.cert_pem.write_to_path(ca_bundle)
        guard = AddressGuard([ip_network(each) for each in (ALLOWED, ALSO_ALLOWED, "::1")])
        rig.transport = make_transport(guard, ca_bundle, rig.resolve)
        with closing(rig.transport):
            yield rig


class UsesRig(ABC):
    @abstractmethod
    def make_transport(self, guard: AddressGuard, ca_bundle: str, resolve: Resolver) -> Transport:
        """A new transport that trusts only `ca_bundle` and looks names up only with `resolve`."""

    @pytest.fixture
    def rig(self, tmp_path: Path) -> Iterator[Rig]:
        with open_rig(self.make_transport, tmp_path) as rig:
            yield rig
