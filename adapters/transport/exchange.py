"""Sends one request on an open socket and reads its reply, within limits of time and bytes.

urllib3 writes the request, and httptools reads the reply. urllib3's own reader cannot serve: it
takes a 103 for the final answer, logs the URL and headers of a malformed reply, and has no total
deadline.
"""

import socket
import ssl
from contextlib import suppress
from typing import Any

from urllib3.connection import HTTPConnection

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.headers import check_headers
from agentcron.adapters.transport.limits import MAX_HEAD_BYTES
from agentcron.adapters.transport.reply_parser import ReplyParser
from agentcron.adapters.transport.sockets import Steps, has_decrypted_bytes, receive, send_all
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.wire.urls import Url

_READ_BYTES = 16_384
_WIRE_BYTES_PER_BODY_BYTE = 6  # The worst that chunking does: "1\r\nx\r\n".


class ClosedUnanswered(ConnectionError):
    """The connection ended before the first byte of a reply."""


class _Writer(HTTPConnection):
    """Keeps what it would send, so that head and body can leave together, and leave again."""

    message = b""

    def send(self, data: Any) -> None:
        self.message += data


def encode(request: Request, target: Url) -> bytes:
    """The request as bytes. Raises ValueError for a header that cannot be sent."""
    check_headers(request.headers)
    writer = _Writer(target.host, target.port)
    writer.putrequest(request.method, target.path, skip_host=True, skip_accept_encoding=True)
    writer.putheader("Host", target.authority)
    for name, value in request.headers.items():
        # urllib3 sends text as Latin-1, in which each character stands for one byte.
        writer.putheader(name, value.encode().decode("latin-1"))
    if request.body or request.method == "POST":
        writer.putheader("Content-Length", str(len(request.body)))
    writer.endheaders(request.body)
    return writer.message


def exchange(
    sock: socket.socket, message: bytes, request: Request, deadline: Deadline
) -> Steps[tuple[Reply, bool]]:
    """The reply to `message`, and whether the socket is fit to carry another request.

    Throw TimeoutError into it to end the wait.
    """
    parser = ReplyParser()
    try:
        reader = _Reader(sock, parser)
        try:
            yield from send_all(sock, message, deadline)
            yield from reader.read_head()
        except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            if reader.received_bytes:
                raise
            raise ClosedUnanswered from None
        if not parser.has_ended:
            yield from reader.read_body(request.max_reply_bytes)
    finally:
        parser.close()
    body = bytes(parser.body[: request.max_reply_bytes])
    is_whole = parser.is_whole and len(body) == len(parser.body)
    reply = Reply(
        request.id, deadline.elapsed_ms(), parser.status, None, parser.headers, body, is_whole
    )
    return reply, is_whole and parser.keeps_connection and not has_decrypted_bytes(sock)


class _Reader:
    """Feeds a parser from a socket. Each read gets only the bytes that are left."""

    def __init__(self, sock: socket.socket, parser: ReplyParser) -> None:
        self._sock = sock
        self._parser = parser
        self._room_bytes = MAX_HEAD_BYTES
        self.received_bytes = 0

    def read_head(self) -> Steps[None]:
        while not self._parser.status:
            if not self._room_bytes:
                raise AttemptFailed("invalid_response")
            if self._parser.has_ended:
                raise ConnectionResetError
            yield from self._read()

    def read_body(self, max_bytes: int) -> Steps[None]:
        """Takes what arrives. The status stands whatever happens here."""
        parser = self._parser
        self._room_bytes += _WIRE_BYTES_PER_BODY_BYTE * max_bytes
        with suppress(OSError):
            while self._room_bytes and not parser.has_ended and len(parser.body) <= max_bytes:
                yield from self._read()

    def _read(self) -> Steps[None]:
        data = yield from receive(self._sock, min(self._room_bytes, _READ_BYTES))
        self._room_bytes -= len(data)
        self.received_bytes += len(data)
        if data:
            self._parser.feed(data)
        else:
            self._parser.feed_end()
