import json

import pytest

from tests.support.mcp import rpc, tool
from tests.support.world import MINUTE, WEBHOOK_URL

DAILY = {"cron": "@daily", "timezone": "UTC"}
PAYLOAD = {"kept": None, "text": '{"a": 1}'}


def filled_in(world, tool_name):
    """Null for every argument, as a model in a strict mode sends them."""

    def nulls(schema):
        fields = schema["properties"].items()
        return {name: nulls(it) if "properties" in it else None for name, it in fields}

    tools = rpc(world, "tools/list").json["result"]["tools"]
    return nulls(next(it["inputSchema"] for it in tools if it["name"] == tool_name))


def owner(job):
    return {"job_id": job.id, "management_token": job.token}


def test_json_text_stands_for_its_value(world):
    job = world.job()
    values = {"schedule": DAILY, "payload": PAYLOAD, "max_runs": 5, "signature_in_body": True}
    texts = {name: json.dumps(value) for name, value in values.items()}
    edited = tool(world, "edit_job", name="[1]", **texts, **owner(job))
    assert edited.items() >= (values | {"name": "[1]"}).items()
    assert tool(world, "list_jobs", management_tokens=json.dumps([job.token]))["jobs"] == [edited]
    inner = tool(world, "preview_schedule", schedule='{"interval_sec": "120"}')
    assert inner["description"] == "Every 2 minutes"


def test_all_the_arguments_may_be_json_text(world):
    def call(text):
        return rpc(world, "tools/call", {"name": "preview_schedule", "arguments": text}).json

    assert not call(json.dumps({"schedule": DAILY}))["result"]["isError"]
    assert "arguments is not JSON" in call("{schedule}")["error"]["message"]


@pytest.mark.parametrize(
    ("schedule", "advice"),
    [
        ("{'cron': '@daily'}", "schedule is not JSON"),
        ("0 9 * * *", "schedule must be a JSON object"),
        (None, "schedule is required"),
        ({"corn": None, "cron": None}, "Did you mean 'cron'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(world, schedule, advice):
    assert advice in tool(world, "preview_schedule", schedule=schedule)["message"]


def test_null_is_an_unused_argument(world):
    arguments = filled_in(world, "create_job") | {"delivery": "inbox", "payload": PAYLOAD}
    arguments["schedule"]["delay_sec"] = 60
    issued = tool(world, "create_job", **arguments)
    world.run(MINUTE)
    mine = {name: issued[name] for name in ("job_id", "management_token")}
    assert tool(world, "get_job", **mine)["payload"] == PAYLOAD
    [leased] = tool(world, "take_trigger", **filled_in(world, "take_trigger") | mine)["triggers"]
    report = {"complete_url": leased["complete_url"], "status": "succeeded"}
    done = tool(world, "complete_run", **filled_in(world, "complete_run") | report)
    assert done["status"] == "succeeded"
    assert tool(world, "get_deliveries", **filled_in(world, "get_deliveries") | mine)["runs"]


def test_filling_in_every_field_removes_no_setting_but_a_null_alone_does(world):
    job = world.job(name="kept", max_runs=9, outgoing_auth={"value": "Bearer x"})
    before = job.read("name", "max_runs", "outgoing_auth")
    edit = filled_in(world, "edit_job") | owner(job) | {"schedule": DAILY}
    assert tool(world, "edit_job", **edit)["schedule"] == DAILY
    move = filled_in(world, "move_webhook") | owner(job) | {"url": f"{WEBHOOK_URL}2"}
    assert "error" not in tool(world, "move_webhook", **move)
    assert job.read("name", "max_runs", "outgoing_auth") == before
    assert tool(world, "edit_job", max_runs=None, **owner(job))["max_runs"] is None
