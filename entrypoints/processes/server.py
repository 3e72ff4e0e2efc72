"""The API process: gunicorn, on a socket that is already listening."""

import gc
import logging
import os
import socket
from collections.abc import Callable
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger

from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.processes.http_worker import HttpWorker
from agentcron.entrypoints.processes.open_files import raise_open_file_limit, room_for_sockets
from agentcron.entrypoints.processes.waiting_app import WaitingApp
from agentcron.entrypoints.web import create_app

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 4000
"""For each process. A quarter of them may wait on inboxes, and half may be idle."""
_APP_THREADS = 32


def run_api(container: Container, listener: socket.socket, keep_going: Callable[[], bool]) -> None:
    """Serve the API until it is told to stop.

    Calls `keep_going` about once a second. Ends with SystemExit, as gunicorn does.
    """
    raise_open_file_limit()
    # Built before the fork, so that a fault in it stops the start.
    app = create_app(container.engine(), trusted_proxies=container.settings().trusted_proxies)
    application = _Application(container, app, listener.detach())
    container.store().close()  # Each of gunicorn's processes opens its own connections.
    gc.freeze()  # Or now and then a request waits while every module is searched for garbage.
    log.info("api started", extra={"fields": {"pid": os.getpid()}})
    _Arbiter(application, keep_going).run()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, container: Container, app: WSGIApplication, listener_fd: int) -> None:
        self.container = container
        self._app = app
        self._connections = room_for_sockets(MAX_CONNECTIONS)
        self.waiting_app = WaitingApp(container, self._connections // 4)
        self._listener_fd = listener_fd
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener_fd}",
            "workers": self.container.settings().api_processes,
            "threads": _APP_THREADS,
            "worker_connections": self._connections,
            "keepalive": self.container.settings().keep_alive_sec,
            "worker_class": HttpWorker,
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
        return self._app


class _Arbiter(Arbiter):  # type: ignore[misc]
    def __init__(self, application: _Application, keep_going: Callable[[], bool]) -> None:
        self._keep_going = keep_going
        super().__init__(application)

    def murder_workers(self) -> None:
        """Check whether to go on. Gunicorn calls this on every turn of its main loop."""
        if not self._keep_going():
            self.handle_term()
        super().murder_workers()


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        """Hands gunicorn's warnings to the process's own log, in place of its handlers."""
        self._access_log_enabled = False
        self.error_log.propagate = True
