"""What the owners of jobs do before a fixture is taken."""

import json

from agentcron import Scheduler
from tests.release.stage import RECEIVER
from tests.support.world import DAY, HOUR, KEY, SECOND

HOURLY, DAILY = {"interval_sec": 3600}, {"cron": "30 9 * * *", "timezone": "Europe/Berlin"}
EVERY_FIELD = {
    "payload": {"text": 'Grüße, "quoted" 🌍', "nested": [1, 2.5, None]},
    "outgoing_auth": {"header": "X-Gate", "value": "the gate's password"},
    "max_runs": 500,
    "catchup_policy": "run_all",
    "catchup_window_sec": 7200,
    "retry_max_attempts": 3,
    "retry_base_sec": 20,
    "retry_max_backoff_sec": 600,
    "timeout_ms": 5000,
    "signature_in_body": True,
    "starts_at": "2027-01-01T00:00:00Z",
    "ends_at": "2030-01-01T00:00:00Z",
    "jitter_sec": 5,
    "max_runs_per_day": 100,
    "overlap": "allow",
}


class Jobs(dict):
    """Handles, by name."""

    def __init__(self, stage):
        self.stage, self.known = stage, {}

    def add(self, name, path, schedule, **fields):
        url = f"{RECEIVER}/{path}"
        self[name] = self.stage.job(name=name, webhook_url=url, schedule=schedule, **fields)
        return self[name]

    def act(self, name, method, suffix="", body=None):
        result = self[name].call(method, suffix, body)
        assert result.status_code < 300, result.json
        return result.json

    def fail_until_disabled(self):
        job = self.add("disabled", "broken", {"interval_sec": 4 * 3600}, retry_max_attempts=1)
        while job.read("status") != ("disabled",):
            assert self.stage.clock.now_ms() < self.stage.start_ms + 20 * DAY
            self.stage.run(4 * HOUR)

    def begin(self):
        soon = {"delay_sec": 5}
        self.add("every field", "ok", {"interval_sec": 300}, **EVERY_FIELD)
        self.add("cron", "ok", DAILY)
        self.add("completed", "ok", soon)
        self.add("lost", "ok", HOURLY)
        self.add("given up", "broken", soon, retry_max_attempts=1)
        self.add("backlogged", "broken", {"interval_sec": 300}, catchup_policy="run_all")
        self.add("gone", "gone", {"interval_sec": 60})
        self.add("skipping", "ok", {"cron": "*/5 * * * *"}, catchup_policy="skip")
        self.add("superseded", "broken", {"interval_sec": 400}, retry_base_sec=900)
        self.add("retrying", "broken", soon, retry_base_sec=1800)
        self.add("loop", "steering", soon, steerable=True)
        self.add("over budget", "eager", soon, steerable=True, max_runs_per_day=1)
        self.add("long work", "slow", soon, completion_timeout_sec=86_400)
        for path in ("stopping", "confused"):
            self.add(path, path, HOURLY, steerable=True)
            self.act(path, "POST", "/run")
        for name in ("paused", "deleted"):
            self.add(name, "broken", HOURLY)
            self.act(name, "POST", "/run")
        self.stage.run(10 * SECOND)
        self.act("paused", "POST", "/pause")
        self.act("deleted", "DELETE")
        del self["deleted"]
        self.act("cron", "PATCH", "/settings", {"payload": {"edited": True}})
        self.act("cron", "POST", "/run")
        [accepted] = self.stage.triggers_of(self["long work"].id)
        self.known["complete_url"] = json.loads(accepted.body)["complete_url"]

    def finish(self):
        """All that is short-lived."""
        stage, rotated = self.stage, self["every field"]
        self.known["retiring"] = {"token": rotated.token, "secret": rotated.secret}
        rotated.secret = self.act("every field", "POST", "/rotate-secret")["hmac_secret"]
        grace = {"grace_sec": 3600}
        rotated.token = self.act("every field", "POST", "/rotate-token", grace)["management_token"]
        self.act("cron", "PUT", "/webhook", {"url": f"{RECEIVER}/deaf"})
        stage.run()

        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        stage.client.simulate_post("/mcp", json=cancel, headers={"Mcp-Session-Id": "a session"})
        key = {"Idempotency-Key": "a retry key of thirty-two characters or more"}
        body = {"name": "inbox", "delivery": "inbox", "schedule": {"delay_sec": 1}}
        created = stage.call("POST", "/v1/jobs", body, headers=key).json
        self.known["receipt"] = {"body": body, "headers": key, "answer": created}
        self.known["unclaimed"] = _setup(stage.pending_job(schedule=DAILY))
        stage.run()
        pending = stage.pending_job(
            webhook_url=f"{RECEIVER}/deaf", schedule=DAILY, verification_mode="callback"
        )
        stage.run(2 * SECOND)
        self.known["pending"] = _setup(pending) | {"challenge": stage.challenges[-1]["challenge"]}
        stage.pending_job(webhook_url=f"{RECEIVER}/unreachable", schedule=DAILY)

        embedded = Scheduler(stage.store, secret_key=KEY, clock=stage.clock)
        embedded.ensure_job("nightly", "0 3 * * *", handler="tidy", payload={"depth": 2})
        self.add("in flight", "ok", HOURLY)

    def leave_in_flight(self):
        self.act("in flight", "POST", "/run")
        self.stage.pending_job(schedule=DAILY)
        self.stage.tick(SECOND)


def _setup(job):
    return {"id": job.id, "setup_token": job.setup_token}
