"""The real API and worker in one process, on the memory store and the manual clock."""

import json
from random import Random

import falcon.testing

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.assembly import open_engine
from agentcron.core.base.instants import format_instant
from agentcron.core.policy import Policy
from agentcron.core.ports.transport import Reply
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from agentcron.entrypoints.web import create_app
from tests.support.reference import check_response, check_webhook

KEY = "a key for tests that has thirty-two characters or more"
PUBLIC_URL = "https://cron.example"
WEBHOOK_URL = "https://agent.example/hooks/secret-path"
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


def reply(status=200, body=b"", **more):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Reply("", 0, status, body=body, **more)


def echo(request):
    return reply(body={"challenge": json.loads(request.body)["challenge"]})


class World:
    """`on_challenge` and `on_trigger` play the receiver. One that returns None never answers."""

    uses_additions = False
    """Set it where jobs opt into features that add fields to the published shapes."""

    def __init__(self, store=None, trusted_proxies=0, **policy):
        self.clock = ManualClock()
        self.start_ms = self.clock.now_ms()
        self.store = store or MemoryStore()
        self.engine = open_engine(
            self.store, self.clock, AesGcmCipher([KEY]), Policy(**policy), PUBLIC_URL, Random(1)
        )
        self.client = falcon.testing.TestClient(
            create_app(self.engine, trusted_proxies=trusted_proxies)
        )
        self.on_challenge = echo
        self.on_trigger = lambda request: reply()
        self.challenges, self.triggers = [], []
        self.restart_worker()

    def restart_worker(self):
        """As after a crash: whatever the old worker held or had in flight is gone."""
        self.transport = RecordingTransport(self._receive)
        self.worker = Worker(self.engine, Outlets(self.transport))

    def downtime(self, duration_ms):
        self.clock.advance(duration_ms)
        self.restart_worker()

    def run(self, duration_ms=0):
        self.worker.run_until(self.clock.now_ms() + duration_ms)

    def tick(self, duration_ms):
        """Like `run`, for when a request is left unanswered."""
        for _ in range(duration_ms // 100):
            self.clock.advance(100)
            self.worker.step()
            self.worker.step()

    def at(self, offset_ms):
        return format_instant(self.start_ms + offset_ms)

    def call(self, method, path, body=None, token=None, headers=None, **more):
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        raw = body if body is None or isinstance(body, bytes) else json.dumps(body)
        result = self.client.simulate_request(method, path, body=raw, headers=headers, **more)
        if not self.uses_additions or result.status_code >= 400:
            check_response(method, path, result.status_code, result.json)
        return result

    def request_job(self, token=None, headers=None, **fields):
        body = {"webhook_url": WEBHOOK_URL, "schedule": {"interval_sec": 60}, **fields}
        return self.call("POST", "/v1/jobs", body, token, headers)

    def pending_job(self, **fields):
        created = self.request_job(**fields)
        assert created.status_code == 202, created.json
        return JobHandle(self, created.json)

    def job(self, **fields):
        """Verified by echo, with its credentials claimed."""
        job = self.pending_job(**fields)
        self.run()
        credentials = job.poll().json
        job.secret, job.token = credentials["hmac_secret"], credentials["management_token"]
        return job

    def status(self):
        return self.call("GET", "/status").json

    def sent(self, field):
        return [json.loads(request.body).get(field) for request in self.triggers]

    def _receive(self, request):
        if not self.uses_additions:
            check_webhook(request.headers, request.body)
        if request.headers["X-Cronjob-Event"] == "url_verification":
            self.challenges.append(json.loads(request.body))
            return self.on_challenge(request)
        self.triggers.append(request)
        return self.on_trigger(request)


class JobHandle:
    def __init__(self, world, created):
        self.world, self.created = world, created
        self.id, self.setup_token = created["job_id"], created["setup_token"]
        self.secret = self.token = None

    def call(self, method, suffix="", body=None, token=None):
        return self.world.call(method, f"/v1/jobs/{self.id}{suffix}", body, token or self.token)

    def poll(self):
        return self.call("GET", "/verification", token=self.setup_token)

    def resend(self):
        return self.call("POST", "/verification/retry", token=self.setup_token)

    def verify(self, challenge=None):
        challenge = challenge or self.world.challenges[-1]["challenge"]
        return self.call("POST", "/verify", {"challenge": challenge})

    def read(self, *fields):
        job = self.call("GET").json
        return tuple(job[field] for field in fields) if fields else job

    def runs(self, *fields):
        """Oldest first."""
        runs = self.call("GET", "/runs?limit=200").json["runs"][::-1]
        return [tuple(run[field] for field in fields) for run in runs] if fields else runs

    def detail(self, index=0):
        return self.call("GET", f"/runs/{self.runs()[index]['run_id']}").json

    def outcomes(self, index=0):
        return [delivery["outcome"] for delivery in self.detail(index)["deliveries"]]


def refusal(result):
    return result.status_code, result.json["error"]
