"""The gunicorn worker that talks to the API's clients, so that a slow one holds up no other.

Each request is read and answered on a thread of its own, which does nothing else. Only when it has
arrived does it get one of the few threads that run the app and hold the store's connections. One
that may wait for a trigger stays on its own thread.
"""

import io
import json
import logging
import re
import select
import socket
import struct
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.http.body import Body
from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.http.unreader import SocketUnreader
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.entrypoints.console.app import TOO_LONG
from agentcron.entrypoints.operations.agents.routing import BODY_LIMIT_BYTES
from agentcron.entrypoints.operations.waiting_room import end_waits
from agentcron.entrypoints.processes.alerting import alerting
from agentcron.entrypoints.processes.waiting_app import may_wait

log = logging.getLogger(__name__)

STALL_SEC = 8
SLOWEST_BYTES_PER_SEC = 1024
# A send waits this long again each time that some of it has left.
_SEND_TIMEOUT = struct.pack("ll", STALL_SEC // 2, 0)
_SILENT_SEC = 2
_DISCARD_SEC = 5
_DISCARD_BYTES = 16 * 2**20
_OPENING_BYTES = 512
_CONSOLE_QUERY = re.compile(rf"GET {CONSOLE_PATH}/[^ ?]*\?".encode())

_serving = threading.local()


class _Stalled(ParseException):  # type: ignore[misc]
    """The client stopped sending, or all but stopped."""


_UNREADABLE = (HTTPStatus.BAD_REQUEST, "The request is not valid HTTP/1.1. Check its framing.")
_REFUSALS = {
    LimitRequestLine: (
        HTTPStatus.REQUEST_URI_TOO_LONG,
        "The URL is too long. Keep it under 4,000 bytes.",
    ),
    LimitRequestHeaders: (
        HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
        "The headers are too large. Send at most 100, each under 8,000 bytes.",
    ),
    _Stalled: (
        HTTPStatus.REQUEST_TIMEOUT,
        "The request stopped arriving before its end. Check its length, and send it again.",
    ),
}


class HttpWorker(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> ThreadPoolExecutor:
        """Make a pool whose threads start only as they are needed."""
        return ThreadPoolExecutor(self.worker_connections, "client")

    def run(self) -> None:
        """Serve. Threads start here and not in the arbiter, which forks."""
        container, waiting_app = self.app.container, self.app.waiting_app
        waiting_app.start()
        # Or idle connections, which are kept for minutes, could leave no room for a new one.
        self.max_keepalived = self.worker_connections // 2
        self.wsgi: WSGIApplication = partial(
            _run_app, self.wsgi, waiting_app.wsgi, ThreadPoolExecutor(self.cfg.threads, "app")
        )
        with closing(container.store()), alerting(container, watches_heartbeat=True):
            super().run()

    def handle_exit(self, sig: int, frame: object) -> None:
        end_waits()
        super().handle_exit(sig, frame)

    def handle(self, conn: Any) -> Any:
        if not conn.initialized:
            conn.init()
            conn.initialized = False  # So that gunicorn still waits for, and drops, an idle one.
            conn.parser.unreader = _Receiver(conn.sock)
            conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _SEND_TIMEOUT)
            # Or on a reused connection, a body waits 40 ms for its head to be acknowledged.
            conn.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        conn.parser.unreader.patience_sec = STALL_SEC
        conn.parser.unreader.opening = b""
        _serving.receiver = conn.parser.unreader
        keep_open = super().handle(conn)
        if not keep_open:
            close_graceful(conn.sock)
        return keep_open

    def finish_request(self, conn: Any, fs: "Future[Any]") -> None:
        """Close or keep the connection after a request.

        Gunicorn would wait for the client to hang up here, in the loop that accepts others.
        """
        if conn.sock.fileno() == -1:
            self.nr_conns -= 1
        else:
            super().finish_request(conn, fs)
            if self.pending_conns and self.pending_conns[-1] is conn:
                # Keep-alive is for those who have asked something, and this one has not.
                conn.timeout = time.monotonic() + _SILENT_SEC

    def handle_request(self, req: Any, conn: Any) -> Any:
        req.body = _Body(req.body.reader)
        try:
            keep_alive = super().handle_request(req, conn)
        except BlockingIOError:  # The client has stopped reading its answer.
            return False
        # Closing on a body that was refused unread resets the connection, and a client or proxy
        # that is still sending then loses the answer.
        with suppress(OSError):
            deadline_sec = time.monotonic() + _DISCARD_SEC
            return conn.parser.finish_body(deadline_sec, _DISCARD_BYTES) and keep_alive
        return False

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: BaseException) -> None:
        """Answer a request that could not be parsed.

        Gunicorn would answer in HTML, and log the offending line, which may hold a token.
        """
        if not isinstance(exc, ParseException):
            super().handle_error(req, client, addr, exc)
            return
        log.info("unreadable request", extra={"fields": {"cause": type(exc).__name__.lstrip("_")}})
        status, message = _REFUSALS.get(type(exc), _UNREADABLE)
        body, location = json.dumps({"error": "invalid_request", "message": message}), ""
        if isinstance(exc, LimitRequestLine) and _CONSOLE_QUERY.match(_serving.receiver.opening):
            # A person filled a field in, so their page says it. A relative address keeps a prefix.
            status, location = HTTPStatus.SEE_OTHER, f"Location: ?{TOO_LONG}\r\n"
        with suppress(OSError):
            client.setblocking(False)
            client.sendall(
                f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n{location}"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                f"{body}".encode()
            )


def _run_app(
    app: WSGIApplication,
    waiting_app: WSGIApplication,
    threads: ThreadPoolExecutor,
    environ: WSGIEnvironment,
    start_response: StartResponse,
) -> Iterable[bytes]:
    # A longer body is refused unread, unless it is the upload of someone who has signed in.
    if int(environ.get("CONTENT_LENGTH") or 0) <= BODY_LIMIT_BYTES:
        environ["wsgi.input"].receive(BODY_LIMIT_BYTES + 1)
    if may_wait(environ["PATH_INFO"]):
        return waiting_app(environ, start_response)
    return threads.submit(app, environ, start_response).result()


class _Receiver(SocketUnreader):  # type: ignore[misc]
    """Reads a request, and gives up on a client that stalls.

    Waiting uses patience up, and what arrives earns it back, so a trickle is a stall too.
    """

    patience_sec: float = STALL_SEC
    opening = b""
    """The first bytes of the request, of which gunicorn tells nothing if it cannot parse them."""

    def chunk(self, size_hint: int | None = None) -> bytes:
        poller = select.poll()
        poller.register(self.sock, select.POLLIN)
        began_sec = time.monotonic()
        if self.patience_sec <= 0 or not poller.poll(self.patience_sec * 1000):
            self.patience_sec = 0
            raise _Stalled
        data: bytes = super().chunk(size_hint)
        self.opening = self.opening or data[:_OPENING_BYTES]
        earned_sec = len(data) / SLOWEST_BYTES_PER_SEC - (time.monotonic() - began_sec)
        self.patience_sec = min(STALL_SEC, self.patience_sec + earned_sec)
        return data


class _Body(Body):  # type: ignore[misc]
    buf: io.BytesIO

    def receive(self, limit_bytes: int) -> None:
        """Wait for the body, and keep it for `read`."""
        try:
            received = super().read(limit_bytes) + self.buf.getvalue()
        except OSError:
            raise ParseException from None
        self.buf = io.BytesIO(received)
        self.buf.seek(0, io.SEEK_END)

    def read(self, size: int | None = None) -> Any:
        """Read the body.

        An app knows no exception of gunicorn's, and would take bad chunks for its own fault.
        """
        try:
            return super().read(size)
        except ParseException:
            raise OSError("the body is stalled or badly chunked") from None
