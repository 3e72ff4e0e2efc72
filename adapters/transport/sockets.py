"""Sends and receives on a non-blocking socket, plain or TLS, without ever waiting for it."""

import socket
import ssl
from collections.abc import Generator
from typing import TypeVar

from urllib3.util import wait_for_write

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.watcher import READ, WRITE

_Result = TypeVar("_Result")
Steps = Generator[int, None, _Result]
"""Work that yields READ or WRITE whenever it must wait for its socket, and returns its result."""


def finish_connecting(sock: socket.socket, deadline: Deadline) -> Steps[None]:
    while not wait_for_write(sock, timeout=0):
        yield WRITE
    if sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise ConnectionError
    deadline.remaining_sec()  # A connection that came too late is still a failure to connect.


def send_all(sock: socket.socket, message: bytes, deadline: Deadline) -> Steps[None]:
    unsent = memoryview(message)
    while unsent:
        deadline.remaining_sec()  # Nothing may leave once the time is up.
        try:
            unsent = unsent[sock.send(unsent) :]
        except (BlockingIOError, ssl.SSLWantWriteError):
            yield WRITE
        except ssl.SSLWantReadError:
            yield READ


def receive(sock: socket.socket, max_bytes: int) -> Steps[bytes]:
    """The next bytes to arrive, or none once the other end has closed."""
    if not has_decrypted_bytes(sock):
        yield READ  # Even if more is there, so that a flood holds up no other socket.
    while True:
        try:
            return sock.recv(max_bytes)
        except (BlockingIOError, ssl.SSLWantReadError):
            yield READ
        except ssl.SSLWantWriteError:
            yield WRITE


def has_decrypted_bytes(sock: socket.socket) -> bool:
    """Whether TLS holds unread bytes, of which the system knows nothing."""
    return isinstance(sock, ssl.SSLSocket) and sock.pending() > 0
