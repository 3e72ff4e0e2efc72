"""A real service watches a real API, with each transport."""

import json
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import SystemClock
from agentcron.adapters.storage.urls import open_store
from agentcron.core.assembly import open_engine
from agentcron.core.watches.json_values import MAX_REPLY_BYTES
from agentcron.entrypoints.config.settings import Settings
from tests.e2e.test_agents import Client
from tests.support.agents import Authority
from tests.support.integrations import TOKEN, usable_integration
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import SECRET_KEY, eventually


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, body = self.server.answer
        etag = f'"{len(body)}"'
        if status == 200 and self.headers["If-None-Match"] == etag:
            status = 304
        self.send_response(status)
        self.send_header("ETag", etag)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(b"" if status == 304 else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def tracker():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def engine(store_url):
    """For what only the console and the operator can do."""
    policy = Settings.from_environment({"AGENTCRON_ALLOW_NETWORKS": "127.0.0.1/32"}).policy()
    with closing(open_store(store_url)) as store:
        yield open_engine(store, SystemClock(), AesGcmCipher([SECRET_KEY]), policy, None, Random())


class Watcher:
    def __init__(self, service, engine, receiver, tracker):
        authority = Authority(engine)
        organization = authority.organization()
        self.api = Client(service, authority.api_key(authority.member(organization), organization))
        self.path = self.api.inactive_agent()
        self.api.call("PUT", f"{self.path}webhook/", {"url": receiver.url})
        receiver.next_challenge()
        eventually(lambda: self.get("webhook/")["verification"]["status"] == "verified")
        self.api.call("POST", f"{self.path}activate/")
        base_url = f"http://127.0.0.1:{tracker.server_port}/v2"
        watch = {
            "integration_id": usable_integration(engine, self.get("")["id"], base_url).id,
            "operation_id": "listIssues",
            "parameters": {"project": "a b", "q": "é&"},
            "select": "/issues",
        }
        body = {"schedule_key": "issues", "expression": "@every 1h", "watch": watch}
        created = self.api.call(
            "POST", f"{self.path}schedules/", body, headers={"Idempotency-Key": "create"}
        )
        self.schedule = f"schedules/{created.body['id']}/"

    def get(self, suffix):
        return self.api.call("GET", self.path + suffix).body

    def occur(self):
        """Brings its next occurrence forward, and returns the run once it has ended."""
        before = self.get("runs/")["count"]
        etag = self.api.call("GET", self.path + self.schedule).etag
        headers = {"Idempotency-Key": f"occur-{before}", "If-Match": etag}
        timer = {"kind": "once", "delay_sec": 1, "enabled": True}
        answer = self.api.call("PATCH", self.path + self.schedule, timer, headers=headers)
        assert answer.status == 200, answer.body
        return self.ended(before)

    def run_now(self):
        before = self.get("runs/")["count"]
        assert self.api.call("POST", f"{self.path}{self.schedule}run/").status == 202
        return self.ended(before)

    def ended(self, before):
        def look():
            runs = self.get("runs/")["results"]
            return len(runs) > before and runs[0]["status"] != "pending" and runs[0]

        run = eventually(look)
        return run["final_reason"] or run["status"], run["check"]["status_code"]


@pytest.mark.parametrize(
    "transport", ["urllib3", pytest.param("curl", marks=pytest.mark.integration)]
)
def test_a_watch_over_real_sockets(start, engine, receiver, tracker, transport, monkeypatch):
    monkeypatch.setenv("API_CONFIGURATION_ENABLED", "true")
    service = start(settings={"TRANSPORT": transport, "AGENT_TIMER_LEAD_SEC": "0"})
    watcher = Watcher(service, engine, receiver, tracker)

    def told():
        return receiver.triggers.get(timeout=PATIENCE_SEC).body["payload"]["watch"]["value"]

    tracker.answer = 200, json.dumps({"issues": ["é"]}).encode()
    assert (watcher.run_now(), told()) == (("succeeded", 200), ["é"])
    assert watcher.occur() == ("unchanged", 304)
    tracker.answer = 200, b'{"issues": []}'.rjust(MAX_REPLY_BYTES)
    assert (watcher.run_now(), told()) == (("succeeded", 200), [])
    tracker.answer = 200, b'{"issues": [1]}'.ljust(3 * MAX_REPLY_BYTES)
    assert watcher.run_now() == ("check_reply_too_large", 200)
    tracker.answer = 302, b""
    assert watcher.run_now() == ("check_http_302", 302)

    assert receiver.triggers.empty()
    assert watcher.get(watcher.schedule)["wakeups_saved"] == 1
    seen = [(path, headers["Authorization"]) for path, headers in tracker.requests]
    assert seen == [("/v2/projects/a%20b/issues?q=%C3%A9%26", f"Bearer {TOKEN}")] * 5
    assert TOKEN not in service.log


def test_a_worker_checks_only_where_its_own_guard_allows(
    start, engine, receiver, tracker, monkeypatch
):
    monkeypatch.setenv("API_CONFIGURATION_ENABLED", "true")
    api, worker = start("api"), start("worker")
    watcher = Watcher(api, engine, receiver, tracker)
    worker.stop()
    start("worker", settings={"ALLOW_NETWORKS": ""})
    assert (watcher.run_now(), tracker.requests) == (("check_ssrf_blocked", None), [])
