import inspect
import pickle
import re
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from agentcron import client as public
from agentcron.core.base.instants import format_instant
from agentcron.entrypoints.client import inputs, marks
from agentcron.entrypoints.client.errors import api_error
from agentcron.entrypoints.operations.agents import integrations
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.operations.failures import STATUS_OF
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.schemas import jobs as job_schemas
from agentcron.entrypoints.shapes.schemas import owned as owned_schemas
from agentcron.entrypoints.shapes.schemas.work import Completion
from tests.support.owners import declare, serve_targets
from tests.support.service import CHECKOUT
from tests.support.world import MINUTE, WEBHOOK_URL, reply


def use_jobs(world, client):
    assert client.status()["service"] == "agentcron"
    at = datetime(2040, 1, 1, tzinfo=UTC)
    assert client.preview({"run_at": at})["occurrences"][0]["at"] == "2040-01-01T00:00:00.000Z"
    created = client.create_job(WEBHOOK_URL, {"interval_sec": 60}, name="ünï")
    setup = client.job_setup(created["job_id"], created["setup_token"])
    world.run(MINUTE)
    assert setup.retry()["verification"]["challenges_sent"] == 2
    world.run()
    assert setup.poll()["verification"]["status"] == "pending"
    issued = client.verify_job(setup.id, world.challenges[-1]["challenge"])
    job = client.job(setup.id, issued["management_token"])
    world.run(MINUTE)
    assert job.rotate_token()["management_token"] != issued["management_token"]
    assert job.rotate_secret(grace_sec=0)["previous"]["status"] == "revoked"
    assert job.get()["name"] == "ünï"
    assert job.update(max_runs=9)["max_runs"] == 9
    assert (job.pause()["status"], job.resume()["status"]) == ("paused", "active")
    [run] = job.runs(until=at)
    assert job.run(run["run_id"])["deliveries"][0]["status_code"] == 200
    assert job.stats(window="1h")["runs"] == 1
    assert job.condition()["state"] == "fine"
    assert job.delete()["status"] == "deleted"


def use_inbox_job(world, client):
    issued = client.create_inbox_job({"delay_sec": 5}, steerable=True, retry_max_attempts=1)
    job = client.job(issued["job_id"], issued["management_token"])
    assert job.take() is None
    world.run(5000)
    url = job.take(lease_sec=1)["complete_url"]
    assert client.renew(url, lease_sec=90)["lease_expires_at"] == format_instant(
        world.clock.now_ms() + 90_000
    )
    run_id = client.complete(url, "failed", next_in_sec=600, note="n")["run_id"]
    assert job.retry_run(run_id)["status"] == "pending"
    world.run()
    assert client.complete(job.take()["complete_url"])["status"] == "succeeded"
    assert job.edit(schedule={"interval_sec": 60})["schedule"] == {"interval_sec": 60}
    assert job.run_now()["kind"] == "manual"
    assert job.stop_run(job.run_now()["run_id"])["status"] == "cancelled"
    assert job.move_webhook(WEBHOOK_URL)["receiving"] is None
    world.run(MINUTE)
    assert job.retry_webhook()["verification"]["challenges_sent"] == 2
    world.run()
    client.verify_job(job.id, world.challenges[-1]["challenge"])
    assert job.webhook()["verification"]["status"] == "verified"
    job.delete()


def use_agent_inbox(world, client):
    agent = client.agent(client.create_agent("laptop", is_active=False)["id"])
    assert agent.set_delivery("inbox")["hmac_secret"] and agent.delivery() == {"mode": "inbox"}
    assert [each["enabled"] for each in agent.integrations(kind="native")] == [False, True]
    webhook = agent.integration("webhook")
    assert webhook.setup()["action_required"]["action"]["type"] == "connect_webhook"
    assert (
        not webhook.get()["enabled"] and webhook.update(enabled=True, etag=webhook.etag)["enabled"]
    )
    assert agent.integration("inbox").update(enabled=True)["ready"]
    checks = agent.readiness(kind="native", integration_id="inbox", capability="pull")["checks"]
    assert (checks[-1]["name"], checks[-1]["status"]) == ("integration:inbox", "ok")
    agent.activate()
    timer = agent.create_schedule("s", delay_sec=3600, retry_max_attempts=1)
    run_id = agent.schedule(timer["id"]).run_now()["run_id"]
    world.run()
    client.complete(agent.take()["complete_url"], "failed")
    assert agent.retry_run(run_id)["status"] == agent.run_now()["status"] == "pending"
    assert agent.stop_run(run_id)["status"] == "cancelled"
    agent.delete()


def use_agents(world, client):
    assert client.gates() == {"configuration_enabled": True, "admission_enabled": False}
    assert [w["workspace_type"] for w in client.workspaces()] == ["personal"]
    agent = client.agent(client.create_agent("a & b", is_active=False)["id"])
    assert [found["id"] for found in client.agents(name="a & b")] == [agent.id]
    assert agent.configure(charter="c")["charter"] == agent.configuration()["charter"] == "c"
    assert agent.move("personal")["workspace"]["workspace_type"] == "personal"
    assert agent.webhook.would_change(WEBHOOK_URL)
    assert agent.webhook.set(WEBHOOK_URL)["hmac_secret"]
    assert not agent.webhook.would_change(WEBHOOK_URL)
    world.run(MINUTE)
    assert agent.webhook.retry()["verification"]["challenges_sent"] == 2
    world.run()
    agent.webhook.verify(world.challenges[-1]["challenge"])
    assert agent.webhook.get()["verification"]["status"] == "verified"
    assert agent.webhook.rotate_secret()["previous"]["status"] == "retiring"
    assert agent.activate()["is_active"] and agent.readiness()["ready"]
    assert agent.update(charter="d")["charter"] == agent.get()["charter"] == "d"
    schedule = agent.schedule(agent.create_schedule("s", expression="@every 1m")["id"])
    world.run(MINUTE)
    assert schedule.update(name="n")["name"] == agent.schedules()[0]["name"] == "n"
    assert (schedule.disable()["enabled"], schedule.enable()["enabled"]) == (False, True)
    [run] = agent.runs(schedule_id=schedule.id)
    assert agent.run(run["run_id"])["schedule_key"] == "s"
    assert agent.stats()["runs"] == 1
    schedule.delete()
    agent.webhook.delete()
    assert not agent.deactivate()["is_active"] and agent.halt()["is_halted"]
    agent.delete()
    assert list(client.agents()) == []


def use_owned_jobs(world, client):
    world.uses_additions, world.on_trigger = True, lambda _: reply(404)
    declare(world, "hook", "ada")
    serve_targets(world)
    assert client.targets() == [{"name": "hook", "kind": "webhook"}]
    labels = {"customer": "a & b", "plan": "x=y"}
    for number in range(201):
        made = client.ensure_job(f"é {number}?", {"delay_sec": 5}, target="hook", labels=labels)
    assert client.job_by_key("é 200?") == client.job(made["job_id"]).get() == made
    world.run(MINUTE)
    assert len(list(client.jobs(labels=labels))) == len(list(client.runs(status="failed"))) == 201
    assert client.retry_runs(since=datetime(2020, 1, 1, tzinfo=UTC))["count"] == 201
    assert client.change_jobs("delete", labels) == 201
    job = client.job(client.ensure_job("daily", "@daily", target="hook")["job_id"])
    span = datetime(2020, 1, 1, tzinfo=UTC), "2020-01-03T00:00:00Z"
    assert job.backfill(*span, dry_run=True)["count"] == job.backfill(*span)["count"] == 3
    assert job.stop_backfill()["backfill"]["status"] == "stopped"
    assert len(job.usage(days=2)["days"]) + len(client.usage(timezone="Asia/Tokyo")["days"]) == 9
    issued = world.api(api_key=None).create_inbox_job({"delay_sec": 5})
    assert client.adopt_job(issued["management_token"], key="old")["key"] == "old"
    with pytest.raises(ValueError, match="every job"):
        client.retry_runs(labels={})


def use_marks(client):
    written = [{"subject": f"é {n:03}", "file": "f", "fingerprint": str(n)} for n in range(101)]
    marks.write_marks(client, [*written, {"subject": "é 100", "file": None}])
    assert sorted(marks.read_marks(client), key=lambda it: it["subject"]) == written[:100]


def test_it_covers_every_operation(world, monkeypatch):
    """Two routes with one handler, such as POST / and POST /v1/jobs, are one operation."""
    handlers, perform = set(), Call.perform

    def noting(call):
        answer = perform(call)
        handlers.add(inspect.unwrap(call.operation.handle))
        return answer

    monkeypatch.setattr(Call, "perform", noting)
    world.on_challenge = lambda request: reply()
    with world.api() as client:
        use_jobs(world, client)
        use_inbox_job(world, client)
        use_agent_inbox(world, client)
        use_agents(world, client)
        use_owned_jobs(world, client)
        use_marks(client)
    assert [o.id for o in OPERATIONS.values() if inspect.unwrap(o.handle) not in handlers] == []


@pytest.mark.parametrize(
    ("typed", "positional", "schema"),
    [
        (inputs.Timing, [], job_schemas.ScheduleInput),
        (inputs.OutgoingAuth, [], job_schemas.OutgoingAuthInput),
        (inputs.JobChanges, [], job_schemas.UpdateJob),
        (inputs.JobOptions, ["webhook_url", "schedule", "delivery"], job_schemas.CreateJob),
        (inputs.JobEdits, [], owned_schemas.EditOwnedJob),
        (inputs.OwnedJobFields, ["schedule", "target"], owned_schemas.PutJob),
        (inputs.Steering, ["status"], Completion),
        (inputs.AgentOptions, ["name"], schemas.CreateAgent),
        (inputs.AgentChanges, [], schemas.PatchAgent),
        (inputs.ConfigurationChanges, [], schemas.ConfigurationInput),
        (inputs.ScheduleFields, ["schedule_key"], schemas.CreateSchedule),
        (inputs.Watch, [], schemas.WatchInput),
        (inputs.IntegrationChanges, [], integrations.PatchIntegration),
    ],
)
def test_its_arguments_are_the_fields_of_the_api(typed, positional, schema):
    assert {*typed.__annotations__, *positional} == set(schema().fields)


@pytest.mark.parametrize("code", STATUS_OF)
def test_each_error_code_has_a_public_class(code):
    error = pickle.loads(pickle.dumps(api_error(code, "Why.", 400, {"field": "f"})))
    assert type(error) is not public.ApiError
    assert type(error).__name__ in public.__all__
    assert (error.code, error.message, error.details) == (code, "Why.", {"field": "f"})


def test_a_completion_goes_only_to_the_clients_own_service(world):
    with pytest.raises(public.NotFound):
        world.api().complete("https://elsewhere.invalid/v1/completions/../x")
    assert [request.path for request in world.requests] == ["/v1/completions/..%2Fx"]
    with pytest.raises(ValueError, match="exactly as it came"):
        world.api().renew(world.url)


def test_a_long_poll_may_outlast_the_timeout(world):
    issued = world.api().create_inbox_job({"delay_sec": 3600})
    world.on_request = lambda *_: (time.sleep(0.3), (200, {}, b'{"triggers": []}'))[1]
    job = world.api(timeout_sec=0.2).job(issued["job_id"], issued["management_token"])
    assert job.take(wait_sec=30) is None


def test_a_newer_code_is_still_an_api_error():
    assert type(api_error("brand_new", "Why.", 400, {})) is public.ApiError


def test_it_loads_no_framework_or_store():
    program = "import sys, agentcron.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"falcon", "marshmallow", "click", "sqlite3", "agentcron.adapters"} & set(loaded)


def test_the_examples_in_its_page_run(world):
    page = (CHECKOUT / "docs/how-to/client.md").read_text()
    program = "".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    world.on_request = lambda request, answer: (answer(), world.run())[0]
    world.uses_additions = True
    declare(world, "app", "ada")
    names = {"api_key": world.api()._api.headers["X-Api-Key"]}
    exec(program.replace("http://127.0.0.1:8080", world.url), names)
    assert names["job"].get()["status"] == "paused"
    assert names["schedule"].get()["instruction"] == "Be brief."
