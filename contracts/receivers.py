"""Real loopback receivers, well and badly behaved, to hold a transport to its contract."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from io import BufferedReader
from typing import NamedTuple, Self

HEAD = b"HTTP/1.1 200 OK\r\n"
OK = HEAD + b"Content-Length: 2\r\n\r\nok"


class Received(NamedTuple):
    line: bytes
    headers: dict[bytes, bytes]
    """Names are in lower case."""
    body: bytes


@dataclass
class Peer:
    """The receiver's end of one connection."""

    sock: socket.socket
    request_count: int = 0
    ended: threading.Event = field(default_factory=threading.Event)

    def hang_up(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self.sock, socket.SHUT_RDWR)
        self.ended.set()


Behaviour = Callable[[Peer], None]
"""What a receiver does once it has read a request."""


def answers(reply: bytes) -> Behaviour:
    return lambda peer: peer.sock.sendall(reply)


def answers_and_hangs_up(reply: bytes) -> Behaviour:
    def behave(peer: Peer) -> None:
        peer.sock.sendall(reply)
        peer.hang_up()

    return behave


def never_answers(peer: Peer) -> None:
    pass


def drips(start: bytes) -> Behaviour:
    """Never ends the reply, and is never silent long enough for a timeout on one read."""
    return _repeats(start, b"x", pause_sec=0.02)


def floods(start: bytes, piece: bytes) -> Behaviour:
    return _repeats(start, piece * (65_536 // len(piece)), pause_sec=0)


def _repeats(start: bytes, piece: bytes, pause_sec: float) -> Behaviour:
    def behave(peer: Peer) -> None:
        peer.sock.sendall(start)
        while not peer.ended.wait(pause_sec):
            peer.sock.sendall(piece)

    return behave


class Receiver:
    """A keep-alive server. With `reads_requests` off, it behaves as soon as it accepts."""

    def __init__(
        self,
        behaviour: Behaviour,
        *,
        address: str = "127.0.0.1",
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        reads_requests: bool = True,
    ) -> None:
        self.behaviour = behaviour
        self.requests: list[Received] = []
        self.peers: list[Peer] = []
        self._tls = tls
        self._reads_requests = reads_requests
        self._closing = False
        self._listener = _listen(address, port)
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        # Closing a listener does not wake its `accept` on every system. A caller does.
        with socket.create_connection(self._listener.getsockname()[:2]):
            self._acceptor.join()
        self._listener.close()
        for peer in self.peers:
            peer.hang_up()

    def _accept(self) -> None:
        while True:
            with suppress(ConnectionError):
                sock, _ = self._listener.accept()
                if self._closing:
                    sock.close()
                    return
                self.peers.append(Peer(sock))
                threading.Thread(target=self._serve, args=(self.peers[-1],), daemon=True).start()

    def _serve(self, peer: Peer) -> None:
        with suppress(OSError):
            if self._tls:
                peer.sock = self._tls.wrap_socket(peer.sock, server_side=True)
            if not self._reads_requests:
                self.behaviour(peer)
                peer.ended.wait()
            with peer.sock.makefile("rb") as stream:
                while request := _read_request(stream):
                    self.requests.append(request)
                    peer.request_count += 1
                    self.behaviour(peer)
        peer.sock.close()
        peer.ended.set()


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, backlog=1024)


def can_bind(address: str) -> bool:
    try:
        _listen(address, 0).close()
    except OSError:
        return False
    return True


def _read_request(stream: BufferedReader) -> Received | None:
    line = stream.readline().strip()
    if not line:
        return None
    headers = {}
    while header := stream.readline().strip():
        name, _, value = header.partition(b":")
        headers[name.lower()] = value.strip()
    return Received(line, headers, stream.read(int(headers.get(b"content-length", 0))))


@contextmanager
def closed_port(address: str, port: int = 0) -> Iterator[int]:
    """Holds a port without listening, so that nobody else can answer on it."""
    with socket.socket() as sock:
        sock.bind((address, port))
        yield sock.getsockname()[1]


@contextmanager
def black_hole(address: str, port: int = 0) -> Iterator[int]:
    """A port on which a connect hangs, because its queue of callers is full."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server((address, port), backlog=1))
        with suppress(TimeoutError):
            while True:
                stack.enter_context(socket.create_connection(listener.getsockname(), timeout=0.05))
        yield listener.getsockname()[1]
