"""Sends and receives on a non-blocking socket, plain or TLS, within a deadline.

A socket's own timeout would have to be set again for each call. That takes nearly twice the system
calls, and at each of them the thread gives up the interpreter lock and queues for it again.
"""

import socket
import ssl

from urllib3.util import wait_for_read, wait_for_write

from agentcron.adapters.deadline import Deadline


def send_all(sock: socket.socket, message: bytes, deadline: Deadline) -> None:
    unsent = memoryview(message)
    while unsent:
        wait_sec = deadline.remaining_sec()
        try:
            unsent = unsent[sock.send(unsent) :]
        except (BlockingIOError, ssl.SSLWantWriteError):
            wait_for_write(sock, wait_sec)
        except ssl.SSLWantReadError:
            wait_for_read(sock, wait_sec)


def receive(sock: socket.socket, max_bytes: int, deadline: Deadline) -> bytes:
    """The next bytes to arrive, or none once the other end has closed."""
    wait = wait_for_read
    while True:
        wait_sec = deadline.remaining_sec()
        if has_decrypted_bytes(sock) or wait(sock, wait_sec):
            try:
                return sock.recv(max_bytes)
            except (BlockingIOError, ssl.SSLWantReadError):
                wait = wait_for_read
            except ssl.SSLWantWriteError:
                wait = wait_for_write


def has_decrypted_bytes(sock: socket.socket) -> bool:
    """Whether TLS holds unread bytes, of which the system knows nothing."""
    return isinstance(sock, ssl.SSLSocket) and sock.pending() > 0
