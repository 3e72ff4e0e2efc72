"""Generated requests, valid and not, get no 5xx and no answer outside our own document."""

import json
import subprocess
import sys
import uuid

import hypothesis
import pytest
import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.service import SECRET_KEY, Service, clean_environment, eventually

pytestmark = pytest.mark.integration

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
SETTINGS = {"CREATES_PER_MINUTE": "0", "PENDING_PER_HOST": "0"}
# Each of these takes away something that the operations before it need.
LAST = [
    "completeRun",
    "deleteSchedule",
    "deleteAgentWebhook",
    "haltAgent",
    "deleteAgent",
    "deleteJob",
]
# No schema says what a URL or a cron rule is. These let the other generated fields be accepted.
HOOK = "http://127.0.0.1:1/hook"
RULE = {"cron": "30 2 * * *", "timezone": "Europe/Paris"}
DAILY = {"kind": "recurring", "expression": "@daily", "timezone": "UTC", "run_at": None}
CLASHING = ("delivery", "delay_sec", "starts_at", "ends_at")
ACCEPTABLE = {
    "createJob": {"webhook_url": HOOK, "schedule": RULE, "outgoing_auth": None},
    "previewSchedule": {"schedule": RULE, "after": "2030-01-01T00:00:00Z"},
    "createSchedule": {"schedule_key": "fuzzed", **DAILY},
    "putJob": {"target": "hook", "schedule": RULE, "then": None, "on_failure": None},
    "putAgentWebhook": {"url": HOOK, "outgoing_auth": None},
}


class Owner:
    """Holds a job and an agent, each with a run, and puts their ids and keys into requests."""

    def __init__(self, service, api_key, receiver):
        self.base_url, self.api_key = f"http://{service.address}", api_key
        self.http = requests.Session()
        self.http.trust_env = False
        created = service.create(receiver.url)
        job = service.claim(created)
        self.bearers = {"setupToken": created["setup_token"], "managementToken": job.token}
        self.job_ids = {"id": job.id, "run_id": job.wait_for_run("succeeded")["run_id"]}
        agent_id = self.send("POST", "/api/v1/agents/", {"name": "fuzzed"}).json()["id"]
        agent = f"/api/v1/agents/{agent_id}/"
        self.send("PUT", f"{agent}webhook/", {"url": receiver.url})
        daily = {"schedule_key": "daily", "expression": "@daily"}
        schedule_id = self.send("POST", f"{agent}schedules/", daily).json()["id"]
        runs = eventually(lambda: self.send("GET", f"{agent}runs/").json()["results"])
        self.agent_ids = {"id": agent_id, "schedule_id": schedule_id, "run_id": runs[0]["run_id"]}
        self.send("PUT", "/v1/jobs/by-key/fuzzed", ACCEPTABLE["putJob"])
        self.ticket = self._lease(agent, schedule_id)
        self.send("POST", f"{agent}deactivate/")

    def _lease(self, agent, schedule_id):
        self.send("PUT", f"{agent}delivery/", {"mode": "inbox"})
        self.send("POST", f"{agent}schedules/{schedule_id}/run/")
        take = {"lease_sec": 3600}
        [leased] = eventually(lambda: self.send("POST", f"{agent}inbox/", take).json()["triggers"])
        return leased["complete_url"].rpartition("/")[2]

    def send(self, method, path, body=None):
        headers = {"X-Api-Key": self.api_key, "Idempotency-Key": str(uuid.uuid4())}
        return self.http.request(method, self.base_url + path, json=body, headers=headers)

    def call(self, case):
        ids = self.agent_ids if case.path.startswith("/api/") else self.job_ids
        ids = {**ids, "ticket": self.ticket, "integration_id": "inbox", "key": "fuzzed"}
        case.path_parameters = {name: ids[name] for name in ids if f"{{{name}}}" in case.path}
        if isinstance(case.body, dict) and case.body.get("wait_sec") in range(1, 31):
            case.body["wait_sec"] = 0  # Nothing will come.
        if isinstance(case.body, dict) and isinstance(case.body.get("management_token"), str):
            case.body["management_token"] = self.bearers["managementToken"]
        response = case.call(session=self.http, headers=self._headers(case, ids))
        if token := response.status_code == 200 and response.json().get("management_token"):
            self.bearers["managementToken"] = token
        return response

    def _headers(self, case, ids):
        described = case.operation.definition.raw
        schemes = [scheme for option in described["security"] for scheme in option]
        headers = {"X-Api-Key": self.api_key} if "apiKey" in schemes else {}
        for scheme in self.bearers.keys() & schemes:
            headers["Authorization"] = f"Bearer {self.bearers[scheme]}"
        required = [each["name"] for each in described["parameters"] if each["required"]]
        if "If-Match" in required:
            resource = "schedules/{schedule_id}/" if "schedule_id" in required else "configuration/"
            resource = "integrations/inbox/" if "integration_id" in required else resource
            current = self.send("GET", ("/api/v1/agents/{id}/" + resource).format_map(ids))
            headers["If-Match"] = current.headers.get("ETag", '"gone"')
        if "Idempotency-Key" in required:
            headers["Idempotency-Key"] = str(uuid.uuid4())
        return headers


@pytest.fixture
def owner(tmp_path, receiver, monkeypatch):
    """The worker has stopped for good before this returns, so no generated URL is contacted."""
    monkeypatch.setenv("API_CONFIGURATION_ENABLED", "true")
    store = f"sqlite:///{tmp_path}/store.db"
    admin = ["admin", "key", "create", "--member", "ada", "--json"]
    admin += [f"--scope=agents:{scope}" for scope in ("read", "manage", "inbox")]
    issued, _ = (
        subprocess.check_output(
            [sys.executable, "-m", "tests.support.launcher", "{}", *command],
            env=clean_environment()
            | {"AGENTCRON_STORE": store, "AGENTCRON_SECRET_KEY": SECRET_KEY},
        )
        for command in (admin, ["target", "add", "hook", "--webhook", receiver.url, "--grant=ada"])
    )
    with Service("api", store, tmp_path, settings=SETTINGS) as api:
        with Service("worker", store, tmp_path) as worker:
            owner = Owner(api.wait_until_ready(), json.loads(issued)["api_key"], receiver)
            worker.stop()
        yield owner


def fuzz(operation, owner, mode=GenerationMode.POSITIVE, fixed_fields=None):
    """The statuses that it got."""
    statuses = set()

    @hypothesis.settings(
        max_examples=10 if operation.body or operation.query else 2,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode))
    def answers_within_the_document(case):
        if fixed_fields:
            case.body = {n: v for n, v in case.body.items() if n not in CLASHING} | fixed_fields
        response = owner.call(case)
        statuses.add(response.status_code)
        case.validate_response(response, checks=CHECKS)

    answers_within_the_document()
    return statuses


def test_every_operation_answers_within_the_document(owner):
    schema = schemathesis.openapi.from_dict(owner.send("GET", "/openapi.json").json())
    schema.config.update(base_url=owner.base_url)
    schema.config.generation.update(with_security_parameters=False)
    found = [result.ok() for result in schema.get_all_operations()]
    operations = {operation.definition.raw["operationId"]: operation for operation in found}
    for name in [*(name for name in operations if name not in LAST), *LAST]:
        operation = operations[name]
        assert fuzz(operation, owner) - {401, 404}, name
        if operation.body or operation.query:
            fuzz(operation, owner, GenerationMode.NEGATIVE)
        if name in ACCEPTABLE:
            assert min(fuzz(operation, owner, fixed_fields=ACCEPTABLE[name])) < 300, name
