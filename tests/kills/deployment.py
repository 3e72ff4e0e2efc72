"""An API and four workers on one store, as real processes that can be killed and restarted."""

import json
from contextlib import ExitStack, contextmanager

from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import Service, eventually

SERVERS = {"redis": RedisServer, "postgres": PostgresServer}
STORES = ("sqlite", *SERVERS)
WORKERS = 4

_SETTINGS = {"CREATES_PER_MINUTE": "0", "PENDING_PER_HOST": "0", "RUN_COMMANDS": "true"}


@contextmanager
def deploy(store, directory):
    with ExitStack() as stack:
        server = stack.enter_context(SERVERS[store](directory)) if store in SERVERS else None
        store_url = server.fresh_url() if server else f"sqlite:///{directory}/agentcron.db"
        yield stack.enter_context(deploy_on(store_url, directory, server))


@contextmanager
def deploy_on(store_url, directory, server=None):
    with ExitStack() as stack:
        deployment = Deployment(store_url, server, directory, stack)
        deployment.restore()
        yield deployment


class Deployment:
    def __init__(self, store_url, server, directory, stack):
        self.store_url, self._directory, self._stack = store_url, directory, stack
        self._ever_started = []
        self._server_is_down = False
        self.server = server
        self.api = None
        self.workers = []
        self.address = None  # None while the API is down, as its port may be anyone's.

    def kill_worker(self, worker):
        self.workers.remove(worker)
        _assert_alive(worker)
        worker.process.kill()  # With no wait, so that the next kill lands in the same burst.

    def kill_api(self):
        api, self.api, self.address = self.api, None, None
        _assert_alive(api)
        api.__exit__()  # SIGKILL, to gunicorn's child too.

    def kill_server(self):
        self.server.kill()
        self._server_is_down = True

    def restore(self):
        """Starts whatever is missing, as a process manager would, and waits until it is up."""
        new_workers = [self._start("worker") for _ in range(WORKERS - len(self.workers))]
        self.workers += new_workers
        if self._server_is_down:
            self.server.start()
            self._server_is_down = False
        if not self.api:
            self.api = self._start("api")
            self.api.call("GET", "/status")
            self.address = self.api.address
        for worker in new_workers:
            eventually(lambda worker=worker: _has_started(worker))

    def surprises(self):
        """Exits that were not our doing, and errors other than a store that is away."""
        for service in [self.api, *self.workers]:
            if service.process.poll() is not None:
                yield f"a process ended by itself: {service.log[-1000:]}"
        for service in self._ever_started:
            for line in service.log.split("\n")[:-1]:
                if not line.startswith("{") or _is_unexpected(json.loads(line)):
                    yield f"a process logged: {line}"

    def _start(self, command):
        service = Service(command, self.store_url, self._directory, settings=_SETTINGS)
        self._ever_started.append(service)
        return self._stack.enter_context(service)


def _assert_alive(service):
    assert service.process.poll() is None, service.log


def _has_started(worker):
    _assert_alive(worker)
    return worker.events("worker started")


def _is_unexpected(event):
    if event["event"] == "store unavailable":
        return "restore a backup" in event["error"]  # It took the store for lost.
    return event["level"] == "error"
