"""Asks a proxy for a tunnel. The standard library's `set_tunnel` has no total deadline."""

import socket
from contextlib import closing
from http import HTTPStatus

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.limits import MAX_HEAD_BYTES
from agentcron.adapters.transport.proxy import Proxy, log_refusal
from agentcron.adapters.transport.reply_parser import ReplyParser


def open_tunnel(
    sock: socket.socket, proxy: Proxy, address: str, port: int, deadline: Deadline
) -> None:
    """Makes `sock`, which is connected to the proxy, lead to the address. Raises OSError."""
    destination = (f"[{address}]:{port}" if ":" in address else f"{address}:{port}").encode()
    lines = [b"CONNECT %s HTTP/1.1" % destination, b"Host: " + destination, *proxy.header_lines]
    sock.settimeout(deadline.remaining_sec())
    sock.sendall(b"\r\n".join([*lines, b"", b""]))
    try:
        status = _read_status(sock, deadline)
    except AttemptFailed:
        raise ConnectionError from None  # The receiver is not to blame for what the proxy says.
    if status >= HTTPStatus.MULTIPLE_CHOICES:
        log_refusal(status)
        raise ConnectionRefusedError
    sock.setblocking(False)


def _read_status(sock: socket.socket, deadline: Deadline) -> int:
    room_bytes = MAX_HEAD_BYTES
    with closing(ReplyParser()) as parser:
        while not parser.status:
            sock.settimeout(deadline.remaining_sec())
            if parser.has_ended or not (data := sock.recv(room_bytes)):
                raise ConnectionResetError
            room_bytes -= len(data)
            parser.feed(data)
        return parser.status
