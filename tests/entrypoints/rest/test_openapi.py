import json
import re

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.rest.openapi import openapi_document
from tests.core.subjects import JobSubject, NamedSubject
from tests.support import reference
from tests.support.agents import FRESH, AgentWorld
from tests.support.integrations import usable_integration
from tests.support.owners import Owner, declare
from tests.support.world import MINUTE, PUBLIC_URL, WEBHOOK_URL, reply

DOCUMENT = openapi_document(PUBLIC_URL)
# So that a field which is sent, but not described, fails too.
CLOSED = {
    name: schema | {"additionalProperties": name == "Error"}
    for name, schema in DOCUMENT["components"]["schemas"].items()
}
PLAIN_HTTP = {"cache-control", "content-length", "content-type"}


def operation_ids(document):
    return {
        (method, path): operation["operationId"]
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        if method != "parameters"
    }


def validate(holder, body):
    schema = holder["content"]["application/json"]["schema"]
    Draft202012Validator({**schema, "components": {"schemas": CLOSED}}).validate(body)


class CheckedWorld(AgentWorld):
    """Holds every answer against the document, and notes which operations have succeeded."""

    def __init__(self):
        super().__init__(admission_enabled=True, requests_per_minute=100)
        self.succeeded = set()

    def call(self, method, path, *more, **named):
        result = super().call(method, path, *more, **named)
        (operation,) = (
            operations[method.lower()]
            for template, operations in DOCUMENT["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path.partition("?")[0])
            and method.lower() in operations
        )
        status = str(result.status_code)
        described = operation["responses"][status if status < "400" else f"{status[0]}XX"]
        sent = {name.lower() for name in result.headers} - PLAIN_HTTP
        assert sent <= {name.lower() for name in described["headers"]}
        assert ("etag" in sent) == ("ETag" in described["headers"])
        assert bool(result.content) == ("content" in described)
        if result.content:
            validate(described, result.json)
        if status < "400":
            self.succeeded.add(operation["operationId"])
        return result


def test_a_validator_accepts_what_is_served(world):
    served = world.client.simulate_get("/openapi.json").json
    OpenAPIV31SpecValidator(served).validate()
    assert served == DOCUMENT


@pytest.mark.skipif(reference.document() is None, reason="AGENTCRON_REFERENCE_DIR is not set")
def test_it_keeps_the_operation_ids_of_the_reference():
    assert operation_ids(reference.document()).items() <= operation_ids(DOCUMENT).items()


def use_the_jobs_api(world):
    world.call("POST", "/v1/schedules/preview", {"schedule": {"cron": "30 2 * * *"}})
    world.call("POST", "/", {"webhook_url": WEBHOOK_URL, "schedule": {"cron": "@daily"}})
    job = world.job(signature_in_body=True, outgoing_auth={"value": "Bearer x"})
    world.run(MINUTE)
    world.downtime(5 * MINUTE)
    world.run(MINUTE)
    job.detail()
    job.call("PATCH", body={"max_runs": 99})
    for action in "/pause", "/resume", "/rotate-secret":
        job.call("POST", action)
    job.token = job.call("POST", "/rotate-token", {"grace_sec": 60}).json["management_token"]
    for view in "", "/stats", "/condition":
        job.call("GET", view)
    job.call("DELETE")
    world.status()


def use_the_agents_api(world):
    for listing in "/setup/gates/", "/setup/workspaces/", "/agents/":
        world.api.call("GET", listing)
    agent = world.api.agent(is_active=False)
    agent.configure(charter="Watch.")
    agent.move("personal")
    agent.call("PUT", body={"name": "Put"})
    agent.call("PATCH", body={"name": "Patched"})
    agent.call("PUT", "webhook/?dry_run=true", {"url": WEBHOOK_URL})
    agent.connect()
    agent.post("activate/")
    schedule = agent.schedule()
    world.run(2 * MINUTE)
    for view in "", "readiness/", "schedules/", "webhook/", "stats/":
        agent.get(view)
    agent.get(f"runs/{agent.runs()[0]['run_id']}/")
    schedule.patch(instruction="Look.")
    for method, action in ("POST", "disable/"), ("POST", "enable/"), ("DELETE", ""):
        schedule.write(method, action)
    for action in "webhook/rotate-secret/", "deactivate/", "halt/":
        agent.post(action)
    agent.call("DELETE", "webhook/")
    agent.call("DELETE", key=FRESH)


def verify_by_callback(world):
    world.on_challenge = lambda _: reply()
    job, agent = world.pending_job(), world.api.agent()
    agent.connect()
    world.run(MINUTE)
    job.resend()
    world.run()
    job.verify()
    agent.call("POST", "webhook/retry/")
    world.run()
    agent.call("POST", "webhook/verify/", {"challenge": world.challenges[-1]["challenge"]})


def steer_and_consume(world):
    world.uses_additions = True
    for kind in JobSubject, NamedSubject:
        it = kind(world, inbox=True, steerable=True, retry_max_attempts=1)
        it.edit(jitter_sec=5, max_runs_per_day=9, overlap="allow", completion_timeout_sec=99)
        it.run_now()
        world.run()
        lease = it.take()
        it.post(lease["renew_url"], {})
        it.complete(lease["complete_url"], "failed", next_in_sec=90, note="a")
        it.retry()
        it.detail()
    it.agent.get("delivery/")
    run_id = it.agent.call("POST", "run/").json["run_id"]
    it.agent.call("POST", f"runs/{run_id}/stop/")
    job = JobSubject(world, inbox=True).handle
    job.call("POST", f"/runs/{job.call('POST', '/run').json['run_id']}/stop")
    job.call("PUT", "/webhook", {"url": WEBHOOK_URL})
    world.run(MINUTE)
    job.call("POST", "/webhook/retry")
    job.call("GET", "/webhook")


def use_integrations(world):
    organization = world.authority.organization()
    owner = world.authority.member(organization)
    agent = world.api_for(owner, organization).agent()
    bound = usable_integration(world.engine, agent.id)
    agent.get("integrations/")
    for integration_id, fields in ("inbox", {}), (bound.id, {"approver_ids": [owner.id]}):
        path = f"integrations/{integration_id}/"
        agent.call("PATCH", path, {"enabled": True, **fields}, key=FRESH, etag=agent.etag(path))
        agent.get(f"{path}setup/")


def own_jobs(world):
    owner = Owner(world, world.authority.api_key(world.member))
    declare(world, "hook", world.member.id)
    path = owner.job("a", labels={"a": "b"}, prompt="Hello", on_failure="hook")
    owner.put("a", labels={"a": "b"})
    owner.call("POST", f"{path}/run")
    inbox = world.call("POST", "/v1/jobs", {"delivery": "inbox", "schedule": {"delay_sec": 5}})
    owner.adopt(inbox.json["management_token"])
    for view in path, "/v1/jobs/by-key/a", "/v1/jobs", "/v1/runs", "/v1/targets":
        owner.call("GET", view)
    owner.call("POST", "/v1/file-marks", {"marks": [{"subject": "a", "file": "jobs.toml"}]})
    owner.call("GET", "/v1/file-marks")
    owner.call("GET", "/v1/usage")
    owner.call("GET", f"{path}/usage")
    owner.call("POST", f"{path}/backfill", {"since": world.at(0), "until": world.at(MINUTE)})
    owner.call("DELETE", f"{path}/backfill")
    owner.resend()
    owner.bulk("delete", "a=b")


def test_every_operations_success_and_every_webhook_is_as_described():
    world = CheckedWorld()
    use_the_jobs_api(world)
    use_the_agents_api(world)
    verify_by_callback(world)
    steer_and_consume(world)
    use_integrations(world)
    own_jobs(world)
    assert world.succeeded == OPERATIONS.keys()
    webhooks = {name: item["post"] for name, item in DOCUMENT["webhooks"].items()}
    for challenge in world.challenges:
        validate(webhooks["urlVerification"]["requestBody"], challenge)
    for trigger in world.triggers:
        validate(webhooks["trigger"]["requestBody"], json.loads(trigger.body))
        assert {header["name"] for header in webhooks["trigger"]["parameters"]} <= {
            *trigger.headers
        }


def test_replays_and_refusals_are_as_described():
    world = CheckedWorld()
    world.set_policy(requests_per_minute=2)
    _, replay, limited = (world.api.call("POST", "/agents/", {"name": "a"}, key="k") for _ in "123")
    assert "Idempotent-Replayed" in replay.headers
    assert "Retry-After" in limited.headers
    assert "WWW-Authenticate" in world.call("GET", "/api/v1/agents/").headers
    assert world.request_job(timeout_ms=1).json["field"] == "timeout_ms"
