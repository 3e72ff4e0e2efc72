"""One request and its reply on an open socket, bounded in time and in bytes.

The body is read with the class that urllib3's own response wraps, since the wrapper logs the
URL and the headers of a malformed reply.
"""

import io
import re
import socket
import ssl
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import Any, cast

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.headers import header_lines, parse_headers
from agentcron.adapters.transport.limits import MAX_HEAD_BYTES
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.wire.targets import Target

_WIRE_BYTES_PER_BODY_BYTE = 6  # The worst that chunking does: "1\r\nx\r\n".
_STATUS_LINE = re.compile(rb"HTTP/1\.([0-9]) +([1-9][0-9][0-9])\s")


class ClosedUnanswered(ConnectionError):
    """The connection ended before the first byte of a reply."""


def encode(request: Request, target: Target) -> bytes:
    """Head and body, to leave in one write. Raises ValueError for a header that cannot be sent."""
    start = f"{request.method} {target.path} HTTP/1.1\r\nHost: {target.authority}"
    lines = [start.encode(), *header_lines(request.headers)]
    if request.body or request.method == "POST":
        lines.append(b"Content-Length: %d" % len(request.body))
    return b"\r\n".join([*lines, b"", request.body])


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
    """Stands in for the socket of a response, and outlives it."""

    def makefile(self, mode: str) -> "_SharedReader":
        return self

    def close(self) -> None:
        pass


def exchange(
    sock: socket.socket, message: bytes, request: Request, deadline: Deadline
) -> tuple[Reply, bool]:
    """The reply to `message`, and whether the socket is fit to carry another request."""
    max_bytes = MAX_HEAD_BYTES + _WIRE_BYTES_PER_BODY_BYTE * request.max_reply_bytes
    wire = _Wire(sock, deadline, max_bytes)
    reader = _SharedReader(wire)
    try:
        wire.send_all(message)
        response, headers = _read_final_head(reader)
    except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
        if wire.tell():
            raise
        raise ClosedUnanswered from None
    except (HTTPException, ValueError):
        raise AttemptFailed("invalid_response") from None
    body, whole = _read_body(response, request.max_reply_bytes)
    reply = Reply(request.id, deadline.elapsed_ms(), response.status, None, headers, body)
    has_surplus = reader.tell() < wire.tell() or (
        isinstance(sock, ssl.SSLSocket) and sock.pending() > 0
    )
    return reply, whole and not response.will_close and not has_surplus


def _read_final_head(reader: _SharedReader) -> tuple[HTTPResponse, dict[str, str]]:
    """In place of `HTTPResponse.begin`, whose email parser costs more than the rest of a send."""
    while True:
        if not (status_line := reader.readline()):
            raise ConnectionResetError
        if not (parts := _STATUS_LINE.match(status_line)):
            raise HTTPException("not HTTP")
        lines = []
        while (line := reader.readline()) not in (b"\r\n", b"\n", b""):
            lines.append(line)
        if reader.tell() > MAX_HEAD_BYTES:
            raise HTTPException("head too large")
        if (status := int(parts[2])) >= 200:
            headers = parse_headers(lines)
            return _framed(reader, status, headers, is_http_1_0=parts[1] == b"0"), headers


def _framed(
    reader: _SharedReader, status: int, headers: dict[str, str], *, is_http_1_0: bool
) -> HTTPResponse:
    """A response that knows where its body ends (RFC 9112, section 6.3)."""
    response = HTTPResponse(cast(socket.socket, reader))
    response.status, response.chunked, response.chunk_left = status, False, None
    response.length = None
    if status in (204, 304):
        response.length = 0
    elif "transfer-encoding" in headers:
        response.chunked = headers["transfer-encoding"].lower().endswith("chunked")
    elif headers.get("content-length", "").isdecimal():
        response.length = int(headers["content-length"])
    ends_by_closing = response.length is None and not response.chunked
    says_close = "close" in headers.get("connection", "").lower()
    response.will_close = ends_by_closing or says_close or is_http_1_0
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
