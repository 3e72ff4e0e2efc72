"""One request and its reply on an open socket, bounded in time and in bytes.

The reply is read with the class that urllib3's own response wraps, since the wrapper logs the
URL and the headers of a malformed reply.
"""

import io
import re
import socket
import ssl
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import Any, cast

from urllib3.connection import HTTPConnection

from agentcron.adapters.transport.deadline import AttemptFailed, Deadline
from agentcron.core.delivery.targets import Target
from agentcron.core.ports.transport import Reply, Request

_MAX_HEAD_BYTES = 65_536
_WIRE_BYTES_PER_BODY_BYTE = 6  # The worst that chunking does: "1\r\nx\r\n".
_LINE_BREAK_OR_NUL = re.compile(r"[\r\n\0]")
_FRAMING_HEADERS = frozenset({"host", "content-length", "transfer-encoding"})


class ClosedUnanswered(ConnectionError):
    """The connection ended before the first byte of a reply."""


class _Encoder(HTTPConnection):
    """Gathers what urllib3 would send, so that head and body leave in one write."""

    encoded = b""

    def send(self, data: Any) -> None:
        self.encoded += data


def encode(request: Request, target: Target) -> bytes:
    """Raises ValueError for a header that would change where the message or a line of it ends."""
    encoder = _Encoder(target.host, target.port)
    encoder.putrequest(request.method, target.path, skip_host=True, skip_accept_encoding=True)
    encoder.putheader("Host", target.authority)
    for name, value in request.headers.items():
        if _LINE_BREAK_OR_NUL.search(name + value) or name.lower() in _FRAMING_HEADERS:
            raise ValueError("unsafe header")
        encoder.putheader(name, value.encode())  # type: ignore[arg-type]  # A str goes as Latin-1.
    if request.body or request.method == "POST":
        encoder.putheader("Content-Length", str(len(request.body)))
    encoder.endheaders(request.body)
    return encoder.encoded


class _Wire(io.RawIOBase):
    """A socket on which every call gets only the time and the bytes that are left."""

    def __init__(self, sock: socket.socket, deadline: Deadline, max_bytes: int) -> None:
        self._sock = sock
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._received_bytes = 0

    def send_all(self, message: bytes) -> None:
        unsent = memoryview(message)
        while unsent:
            self._sock.settimeout(self._deadline.remaining_sec())
            unsent = unsent[self._sock.send(unsent) :]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._received_bytes >= self._max_bytes:
            raise HTTPException("reply too large")
        self._sock.settimeout(self._deadline.remaining_sec())
        count = self._sock.recv_into(buffer)
        self._received_bytes += count
        return count

    def tell(self) -> int:
        return self._received_bytes


class _SharedReader(io.BufferedReader):
    """Stands in for the socket of each 1xx reply and the final one, and outlives them."""

    def makefile(self, mode: str) -> "_SharedReader":
        return self

    def close(self) -> None:
        pass


def exchange(
    sock: socket.socket, message: bytes, request: Request, deadline: Deadline
) -> tuple[Reply, bool]:
    """The reply to `message`, and whether the socket is fit to carry another request."""
    max_bytes = _MAX_HEAD_BYTES + _WIRE_BYTES_PER_BODY_BYTE * request.max_reply_bytes
    wire = _Wire(sock, deadline, max_bytes)
    reader = _SharedReader(wire)
    try:
        wire.send_all(message)
        response = _read_final_head(reader)
    except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
        if wire.tell():
            raise
        raise ClosedUnanswered from None
    except (HTTPException, ValueError):
        raise AttemptFailed("invalid_response") from None
    body, whole = _read_body(response, request.max_reply_bytes)
    headers = {name.lower(): value for name, value in response.getheaders()}
    reply = Reply(request.id, deadline.elapsed_ms(), response.status, None, headers, body)
    has_surplus = reader.tell() < wire.tell() or (
        isinstance(sock, ssl.SSLSocket) and sock.pending() > 0
    )
    return reply, whole and not response.will_close and not has_surplus


def _read_final_head(reader: _SharedReader) -> HTTPResponse:
    while True:
        response = HTTPResponse(cast(socket.socket, reader))
        response.begin()
        if response.status >= 200:
            return response


def _read_body(response: HTTPResponse, max_bytes: int) -> tuple[bytes, bool]:
    """What arrived, and whether that is all of it. The status stands whatever happens here."""
    body = bytearray()
    with suppress(OSError, HTTPException, ValueError):
        while len(body) <= max_bytes:
            piece = response.read1(io.DEFAULT_BUFFER_SIZE)
            if not piece:
                return bytes(body), not response.length
            body += piece
    return bytes(body[:max_bytes]), False
