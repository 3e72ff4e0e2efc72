"""The API process: gunicorn, on a socket that is already listening."""

import gc
import json
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.http.body import Body
from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.workers.gthread import ThreadWorker

from agentcron.entrypoints.alerting import alerting
from agentcron.entrypoints.api.long_polling import MAX_WAITING, end_waits
from agentcron.entrypoints.container import Container

log = logging.getLogger(__name__)

_DISCARD_SEC = 5
_DISCARD_BYTES = 16 * 2**20
_UNREADABLE = (HTTPStatus.BAD_REQUEST, "The request is not valid HTTP/1.1. Check its framing.")
_TOO_LARGE = {
    LimitRequestLine: (
        HTTPStatus.REQUEST_URI_TOO_LONG,
        "The URL is too long. Keep it under 4,000 bytes.",
    ),
    LimitRequestHeaders: (
        HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
        "The headers are too large. Send at most 100, each under 8,000 bytes.",
    ),
}


def run_api(container: Container, listener: socket.socket, keep_going: Callable[[], bool]) -> None:
    """Calls `keep_going` about once a second. Ends with SystemExit, as gunicorn does."""
    container.app()  # Built before the fork, so that a fault in it stops the start.
    container.store().close()  # Each of gunicorn's processes opens its own connections.
    gc.freeze()  # Or now and then a request waits while every module is searched for garbage.
    log.info("api started", extra={"fields": {"pid": os.getpid()}})
    _Arbiter(_Application(container, listener.detach()), keep_going).run()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, container: Container, listener_fd: int) -> None:
        self.container = container
        self._listener_fd = listener_fd
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener_fd}",
            "workers": 1,
            "threads": 2 * MAX_WAITING,
            "worker_class": _Worker,
            "graceful_timeout": 10,
            "logger_class": _Logger,
            # The app alone decides which proxy headers to believe.
            "forwarded_allow_ips": "",
            # The default path is shared by every instance that a user runs.
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return self.container.app()


class _Arbiter(Arbiter):  # type: ignore[misc]
    def __init__(self, application: _Application, keep_going: Callable[[], bool]) -> None:
        self._keep_going = keep_going
        super().__init__(application)

    def murder_workers(self) -> None:
        """Gunicorn calls this on every turn of its main loop."""
        if not self._keep_going():
            self.handle_term()
        super().murder_workers()


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        """Hands gunicorn's warnings to the process's own log, in place of its handlers."""
        self._access_log_enabled = False
        self.error_log.propagate = True


class _Body(Body):  # type: ignore[misc]
    def read(self, size: int | None = None) -> Any:
        """An app knows no exception of gunicorn's, and would take bad chunks for its own fault."""
        try:
            return super().read(size)
        except ParseException:
            raise OSError("the body is badly chunked") from None


class _Worker(ThreadWorker):  # type: ignore[misc]
    def run(self) -> None:
        """Here and not in the arbiter, which forks and so must have no other thread."""
        with alerting(self.app.container, watches_heartbeat=True):
            super().run()

    def handle_exit(self, sig: int, frame: object) -> None:
        end_waits()
        super().handle_exit(sig, frame)

    def handle_request(self, req: Any, conn: Any) -> Any:
        req.body = _Body(req.body.reader)
        keep_alive = super().handle_request(req, conn)
        # Closing on a body that was refused unread resets the connection, and a client or proxy
        # that is still sending then loses the answer.
        with suppress(OSError):
            deadline_sec = time.monotonic() + _DISCARD_SEC
            return conn.parser.finish_body(deadline_sec, _DISCARD_BYTES) and keep_alive
        return False

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: BaseException) -> None:
        """Gunicorn would answer in HTML, and log the offending line, which may hold a token."""
        if not isinstance(exc, ParseException):
            super().handle_error(req, client, addr, exc)
            return
        log.info("unreadable request", extra={"fields": {"cause": type(exc).__name__}})
        status, message = _TOO_LARGE.get(type(exc), _UNREADABLE)
        body = json.dumps({"error": "invalid_request", "message": message})
        with suppress(OSError):
            client.setblocking(False)
            client.sendall(
                f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                f"{body}".encode()
            )
