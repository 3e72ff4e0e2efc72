"""A `World` behind a real socket, with a hook for faults on the way."""

import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

from agentcron.client import Client
from agentcron.core.access.authority import API_KEYS, MEMBERS, ApiKey, Member
from agentcron.core.base.identifiers import digest
from tests.support.world import World

API_KEY = "act_ak_onlyfortests"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def is_write(self):
        return self.method != "GET" and "dry_run" not in self.path


class Served(World):
    """`on_request(request, answer)` returns a status, headers and body, or None to hang up."""

    def __init__(self, store=None, **policy):
        super().__init__(store, **{"configuration_enabled": True, **policy})
        self.requests = []
        self.on_request = lambda request, answer: answer()
        self.engine.transact(_add_key)

    def answer(self, request):
        result = self.client.simulate_request(
            request.method, request.path, headers=request.headers, body=request.body
        )
        return result.status_code, dict(result.headers), result.content

    def api(self, **options):
        return Client(self.url, **{"api_key": API_KEY, **options})

    def fail(self, times, fault, when=lambda request: True):
        """The next few requests that match get `fault(answer)`."""
        left = iter(range(times))

        def on_request(request, answer):
            is_hit = when(request) and next(left, None) is not None
            return fault(answer) if is_hit else answer()

        self.on_request = on_request
        self.requests.clear()

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]


def lose_answer(answer):
    answer()


def refuse(status, code, headers=None):
    return lambda _: (status, headers or {}, json.dumps({"error": code, "message": "No."}).encode())


def _add_key(tx):
    tx.put(MEMBERS, "ada", Member(id="ada", name="Ada"))
    scopes = ["agents:read", "agents:manage", "agents:inbox"]
    key = ApiKey(id="key", prefix="act_ak_", scopes=scopes, created_at_ms=0, member_id="ada")
    tx.put(API_KEYS, digest(API_KEY), key)


@contextmanager
def served(**policy):
    world = Served(**policy)

    class Handler(BaseHTTPRequestHandler):
        wbufsize = io.DEFAULT_BUFFER_SIZE

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, self.path, dict(self.headers), body)
            world.requests.append(request)
            if answered := world.on_request(request, lambda: world.answer(request)):
                status, headers, content = answered
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        world.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        try:
            yield world
        finally:
            server.shutdown()
            thread.join()
