import json

import pytest

from tests.support.agents import AgentWorld
from tests.support.mcp import rpc, tool
from tests.support.world import DAY, MINUTE, WEBHOOK_URL, World, reply

JOB = {"webhook_url": WEBHOOK_URL, "schedule": {"interval_sec": 60}}


def listed(world, headers=None):
    tools = rpc(world, "tools/list", headers=headers).json["result"]["tools"]
    return {definition["name"]: definition for definition in tools}


def test_the_anonymous_list_is_small_and_annotated(world):
    tools = listed(world)
    assert len(json.dumps(list(tools.values()))) < 16_000
    assert "set_schedule" not in tools
    assert tools["get_job"]["annotations"]["readOnlyHint"]
    assert not tools["claim_credentials"]["annotations"]["readOnlyHint"]
    assert tools["delete_job"]["annotations"]["destructiveHint"]
    assert tools["pause_job"]["annotations"]["idempotentHint"]


def test_a_job_from_creation_to_deletion_answers_as_rest_does(world):
    created = tool(world, "create_job", **JOB)
    world.run()
    issued = tool(
        world, "claim_credentials", job_id=created["job_id"], setup_token=created["setup_token"]
    )
    owner = {"job_id": issued["job_id"], "management_token": issued["management_token"]}
    world.run(2 * MINUTE)

    def rest(suffix):
        return world.call(
            "GET", f"/v1/jobs/{owner['job_id']}{suffix}", token=owner["management_token"]
        ).json

    page = tool(world, "get_deliveries", limit=1, **owner)
    run_id = page["runs"][0]["run_id"]
    assert page == rest("/runs?limit=1")
    assert tool(world, "get_run", run_id=run_id, **owner) == rest(f"/runs/{run_id}")
    assert tool(world, "get_stats", window="1h", **owner) == rest("/stats?window=1h")
    assert (
        tool(world, "update_job", max_runs=9, **owner)
        == tool(world, "get_job", **owner)
        == rest("")
    )
    assert tool(world, "pause_job", **owner)["status"] == "paused"
    assert tool(world, "resume_job", **owner)["status"] == "active"
    assert tool(world, "rotate_secret", grace_sec=0, **owner)["previous"]["status"] == "revoked"
    owner["management_token"] = tool(world, "rotate_token", **owner)["management_token"]
    assert tool(world, "delete_job", **owner)["status"] == "deleted"


def test_a_model_with_no_url_takes_renews_and_steers(world):
    issued = tool(world, "create_job", delivery="inbox", schedule={"delay_sec": 60}, steerable=True)
    owner = {"job_id": issued["job_id"], "management_token": issued["management_token"]}
    world.run(MINUTE)
    [leased] = tool(world, "take_trigger", **owner)["triggers"]
    for url in leased["complete_url"], leased["renew_url"]:
        assert tool(world, "renew_lease", complete_url=url) == {
            "lease_expires_at": world.at(2 * MINUTE)
        }
    tool(
        world,
        "complete_run",
        complete_url=leased["complete_url"],
        status="succeeded",
        next_in_sec=120,
    )
    assert tool(world, "get_job", **owner)["next_run_at"] == world.at(3 * MINUTE)
    assert tool(world, "renew_lease")["message"] == "complete_url is required."


def test_editing_moving_running_and_retrying(world):
    job = world.job()
    owner = {"job_id": job.id, "management_token": job.token}
    assert (
        tool(world, "edit_job", schedule={"cron": "@daily"}, **owner)["schedule"]["cron"]
        == "@daily"
    )
    run_id = tool(world, "run_job", **owner)["run_id"]
    tool(world, "move_webhook", url=f"{WEBHOOK_URL}2", **owner)
    world.run()
    assert tool(world, "get_webhook", **owner)["verification"]["status"] == "verified"
    assert "is succeeded" in tool(world, "retry_run", run_id=run_id, **owner)["message"]
    refused = tool(world, "run_job", job_id=job.id, management_token="stale")
    assert refused["message"].startswith("Give this job's current management_token")


def test_callback_verification(world):
    world.on_challenge = lambda _: reply()
    job = world.pending_job()
    world.run(MINUTE)
    resent = tool(world, "retry_challenge", job_id=job.id, setup_token=job.setup_token)
    assert resent["verification"]["challenges_sent"] == 2
    world.run()
    challenge = world.challenges[-1]["challenge"]
    assert "hmac_secret" in tool(world, "verify_challenge", job_id=job.id, challenge=challenge)


def test_a_bearer_header_stands_in_for_the_token(world):
    job = world.job()
    bearer = {"Authorization": f"Bearer {job.token}"}
    assert tool(world, "get_job", bearer, job_id=job.id) == job.read()
    assert tool(world, "list_jobs", bearer)["jobs"] == [job.read()]


def test_a_missing_token_is_asked_for_as_an_argument(world):
    assert tool(world, "claim_credentials", job_id=world.pending_job().id) == {
        "error": "unauthorized",
        "message": "Give this job's current setup_token, from create_job.",
    }


def test_list_jobs_shows_only_the_jobs_of_the_tokens_given(world):
    first, second, _ = world.job(), world.job(), world.job()
    forged = first.token[:-26] + second.token[-26:]
    found = tool(world, "list_jobs", management_tokens=[first.token, "nonsense", forged])
    assert found == {"jobs": [first.read()], "unknown_tokens": [1, 2]}
    assert tool(world, "list_jobs")["error"] == "unauthorized"


@pytest.mark.parametrize(
    "fields",
    [{"timeout_ms": 5}, {"webhook_url": "https://10.0.0.1/"}, {"payload": {"x": "y" * 70_000}}],
)
def test_refusals_are_those_of_rest(world, fields):
    assert tool(world, "create_job", **JOB | fields) == world.request_job(**fields).json


def test_bad_arguments_say_what_to_change(world):
    assert "'job_id'" in tool(world, "get_job", jobId="x")["message"]
    assert tool(world, "get_job")["message"] == "job_id is required."
    assert tool(world, "get_job", job_id=5)["message"] == "job_id must be a string."
    assert "list of strings" in tool(world, "list_jobs", management_tokens="x")["message"]


def test_creation_shares_the_limits_and_the_ledger_of_rest():
    world = World(creates_per_minute=2)
    world.request_job()
    first, again = (tool(world, "create_job", idempotency_key="k" * 32, **JOB) for _ in range(2))
    assert first["job_id"] == again["job_id"]
    assert tool(world, "create_job", **JOB)["error"] == "rate_limited"


class TestWithAnApiKey:
    @pytest.fixture
    def world(self):
        return AgentWorld()

    @pytest.fixture
    def call(self, world):
        key = {"X-Api-Key": world.api.api_key}
        agent = {"name": "a", "is_active": False}
        path = (
            f"/api/v1/agents/{world.call('POST', '/api/v1/agents/', agent, headers=key).json['id']}"
        )
        world.call("POST", f"{path}/activate/", headers=key)
        world.call("PUT", f"{path}/webhook/", {"url": WEBHOOK_URL}, headers=key)
        agent_id = tool(world, "list_agents", key)["results"][0]["id"]
        return lambda name, /, **more: tool(world, name, key, agent_id=agent_id, **more)

    def test_only_a_live_key_gets_the_tools(self, world):
        bearer = {"Authorization": f"Bearer {world.api.api_key}"}
        assert "set_schedule" in listed(world, bearer)
        world.authority.change_key(world.api.api_key, active=False)
        assert "revoked" in rpc(world, "tools/list", headers=bearer).json["error"]["message"]
        assert tool(world, "list_agents", bearer)["error"] == "unauthorized"

    def test_hints_say_what_overwrites_and_what_can_be_repeated(self, world):
        tools = listed(world, {"X-Api-Key": world.api.api_key})

        def hinted(hint):
            return {name for name, it in tools.items() if it["annotations"].get(hint)}

        overwriting = {"update_job", "move_webhook", "set_agent_webhook", "set_agent_delivery"}
        overwriting |= {"delete_job", "delete_schedule"}
        each_time = {"edit_job", "set_schedule", "rotate_secret", "rotate_token"}
        assert hinted("destructiveHint") == overwriting | each_time
        assert hinted("idempotentHint") == overwriting | {"pause_job", "resume_job", "complete_run"}

    def test_setting_twice_makes_one_schedule(self, world, call):
        first, again = (call("set_schedule", schedule_key="k", expression="@daily") for _ in "12")
        assert first == again
        world.run(DAY)
        changed = call("set_schedule", schedule_key="k", instruction="look")
        assert (changed["id"], changed["expression"]) == (first["id"], "@daily")
        assert call("list_schedules")["results"] == [changed]
        assert call("list_agent_runs")["count"] == 1
        deleted = [call("delete_schedule", schedule_key="k")["deleted"] for _ in "12"]
        assert deleted == [True, False]

    def test_a_fired_timer_is_armed_again_only_by_a_new_time(self, world, call):
        for minutes in (1, 1, 5):
            call("set_schedule", schedule_key="t", run_at=world.at(minutes * MINUTE))
            world.run(2 * MINUTE)
        assert world.fired("t") == [world.at(MINUTE), world.at(5 * MINUTE)]

    def test_a_schedule_runs_on_request_into_the_inbox(self, world, call):
        scopes = ["agents:read", "agents:manage", "agents:inbox"]
        world.authority.change_key(world.api.api_key, scopes=scopes)
        assert call("set_agent_delivery", mode="inbox") == {"mode": "inbox"}
        timer = call("set_schedule", schedule_key="t", delay_sec=3600, steerable=True)
        run_id = call("run_schedule", schedule_id=timer["id"])["run_id"]
        world.run()
        [leased] = call("take_agent_trigger")["triggers"]
        report = {"complete_url": leased["complete_url"], "status": "succeeded", "next_in_sec": 600}
        done = tool(world, "complete_run", **report)
        assert (done["run_id"], done["status"]) == (run_id, "succeeded")
        assert call("get_agent_run", run_id=run_id)["steering"]["next_at"] == world.at(10 * MINUTE)

    def test_the_gate_and_the_quota_apply(self, world, call):
        world.set_policy(configuration_enabled=False, admission_enabled=True, requests_per_minute=1)
        errors = [
            call("set_schedule", schedule_key="k", expression="@daily")["error"] for _ in "12"
        ]
        assert errors == ["configuration_unavailable", "rate_limited"]
