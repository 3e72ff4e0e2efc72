"""Sends one request on an open socket and reads its reply, within limits of time and bytes.

urllib3 writes the request, and h11 reads the reply. urllib3's own reader cannot serve: it takes a
103 for the final answer, logs the URL and headers of a malformed reply, and has no total deadline.
"""

import socket
import ssl
from contextlib import suppress
from typing import Any

import h11
from urllib3.connection import HTTPConnection

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.headers import check_headers
from agentcron.adapters.transport.limits import MAX_HEAD_BYTES
from agentcron.adapters.transport.sockets import Steps, has_decrypted_bytes, receive, send_all
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.wire.urls import Url

_READ_BYTES = 16_384
_WIRE_BYTES_PER_BODY_BYTE = 6  # The worst that chunking does: "1\r\nx\r\n".
# h11 must be told of a request before its reply. Those to a GET and a POST are read alike.
_ANY_REQUEST = h11.Request(method="GET", target="/", headers=[("Host", "any")])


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
    reader = _Reader(sock)
    try:
        yield from send_all(sock, message, deadline)
        head = yield from reader.final_head()
    except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
        if reader.received_bytes:
            raise
        raise ClosedUnanswered from None
    except (h11.RemoteProtocolError, _TooLong):
        raise AttemptFailed("invalid_response") from None
    body, is_whole = yield from reader.body(request.max_reply_bytes)
    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
    reply = Reply(
        request.id, deadline.elapsed_ms(), head.status_code, None, headers, body, is_whole
    )
    return reply, is_whole and reader.leaves_socket_clean()


def _new_parser() -> h11.Connection:
    parser = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES)
    parser.send(_ANY_REQUEST)
    return parser


def _status_alone(head: bytes, problem: h11.RemoteProtocolError) -> h11.Response:
    """A receiver with a sloppy header has still answered, and must not be woken again for it.

    The exception is a bad Content-Length, for which RFC 9112 (section 6.3) discards the reply.
    """
    parser = _new_parser()
    parser.receive_data(head.partition(b"\n")[0] + b"\n\n")
    event = parser.next_event()
    if "Content-Length" in str(problem) or not isinstance(event, h11.Response):
        raise problem
    return event


class _TooLong(Exception):
    """The receiver goes on sending, though it has used up the bytes that it is allowed."""


class _Reader:
    """Feeds h11 from a socket. Each read gets only the bytes that are left."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._parser = _new_parser()
        self._allowed_bytes = MAX_HEAD_BYTES
        self.received_bytes = 0

    def final_head(self) -> Steps[h11.Response]:
        """Passes over any 1xx."""
        while True:
            unread, _ = self._parser.trailing_data
            if not b"HTTP/".startswith(unread[:5]):
                # h11 would wait for a blank line, which another protocol never sends.
                raise AttemptFailed("invalid_response")
            try:
                event = self._parser.next_event() if unread else h11.NEED_DATA
            except h11.RemoteProtocolError as error:
                return _status_alone(unread, error)
            if isinstance(event, h11.Response):
                return event
            if event is h11.NEED_DATA and not (yield from self._receive()):
                raise ConnectionResetError

    def body(self, max_bytes: int) -> Steps[tuple[bytes, bool]]:
        """What arrived, and whether that is all of it. The status stands whatever happens here."""
        self._allowed_bytes += _WIRE_BYTES_PER_BODY_BYTE * max_bytes
        body = bytearray()
        with suppress(OSError, h11.RemoteProtocolError, _TooLong):
            while len(body) <= max_bytes:
                event = self._parser.next_event()
                if isinstance(event, h11.EndOfMessage):
                    return bytes(body), True
                if isinstance(event, h11.Data):
                    body += event.data
                else:
                    yield from self._receive()
        return bytes(body[:max_bytes]), False

    def leaves_socket_clean(self) -> bool:
        """The receiver keeps the connection, and has sent nothing beyond its reply."""
        surplus, _ = self._parser.trailing_data
        is_kept = self._parser.their_state is h11.DONE
        return is_kept and not surplus and not has_decrypted_bytes(self._sock)

    def _receive(self) -> Steps[bool]:
        """False once the receiver has closed the connection."""
        room_bytes = self._allowed_bytes - self.received_bytes
        if room_bytes <= 0:
            raise _TooLong
        data = yield from receive(self._sock, min(room_bytes, _READ_BYTES))
        self.received_bytes += len(data)
        self._parser.receive_data(data)
        return bool(data)
