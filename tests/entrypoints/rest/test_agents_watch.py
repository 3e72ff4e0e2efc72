"""Setting a watch, and who may."""

import pytest

from tests.core.watches.watched import Watched
from tests.support.agents import ScheduleHandle
from tests.support.mcp import tool
from tests.support.world import refusal


@pytest.fixture
def it():
    return Watched()


@pytest.fixture
def as_service(it):
    service = it.world.authority.service(it.world.organization, [it.agent])
    return it.agent.through(it.world.api_for(service))


def test_a_watch_is_shown_with_its_defaults(it):
    brief = {"integration_id": it.integration.id.upper(), "operation_id": "getStatus"}
    created = it.agent.request_schedule("other", watch=brief).json
    assert (created["watch"], created["wakeups_saved"]) == (it.watch | {"select": ""}, 0)


@pytest.mark.parametrize(
    ("change", "field", "says"),
    [
        ({"select": "items.0"}, "select", "/items/0/id"),
        ({"select": "$.items"}, "select", "JSON Pointer"),
        ({"select": "/a~b"}, "select", "~0"),
        ({"select": "/" * 1025}, "select", "1024"),
        ({"selct": "/a"}, "selct", "'select'"),
        ({"integration_id": "tracker"}, "integration_id", "no such integration"),
        ({"operation_id": "getstatus"}, "operation_id", "'getStatus'"),
        ({"operation_id": "createIssue"}, "operation_id", "GET"),
        ({"operation_id": "listIssues"}, "parameters.project", "required"),
        ({"parameters": {"page": 1}}, "parameters.page", "no parameter"),
        ({"parameters": []}, "parameters", "JSON object"),
    ],
)
def test_a_watch_that_cannot_work_is_refused_and_the_old_one_stays(it, change, field, says):
    before = it.handle.get()
    result = it.request_edit(watch=it.watch | change)
    assert (*refusal(result), result.json["field"]) == (400, "invalid_request", f"watch.{field}")
    assert says in result.json["message"]
    assert it.handle.get() == before


def test_a_service_key_cannot_set_a_watch(it, as_service):
    assert refusal(as_service.request_schedule("other", watch=it.watch)) == (403, "forbidden")
    plain = as_service.schedule("other", watch=None)
    assert refusal(plain.patch(watch=it.watch)) == (403, "forbidden")
    assert plain.call("POST", "run/").status_code == 202


def test_a_service_key_can_only_read_relabel_and_stop_a_watch(it, as_service):
    schedule = ScheduleHandle(as_service, it.handle.id)
    assert schedule.patch(name="Renamed", instruction="Look.").json["watch"] == it.watch
    assert schedule.write("POST", "disable/").json["enabled"] is False
    before = schedule.get()
    refused = [
        schedule.patch(watch=None),
        schedule.patch(watch=it.watch | {"select": ""}),
        schedule.patch(expression="@every 2m"),
        schedule.patch(steerable=True),
        schedule.patch(enabled=True),
        schedule.write("POST", "enable/"),
        schedule.call("POST", "run/"),
    ]
    assert [refusal(result) for result in refused] == [(403, "forbidden")] * 7
    assert (schedule.get(), it.runs()) == (before, [])
    assert schedule.write("DELETE").status_code == 204


def test_set_schedule_over_mcp_keeps_the_same_rules(it, as_service):
    def set_schedule(agent, key, **fields):
        headers = {"X-Api-Key": agent.api.api_key}
        arguments = {"agent_id": agent.id, "schedule_key": key, **fields}
        return tool(it.world, "set_schedule", headers, **arguments)

    daily = {"expression": "@daily", "watch": it.watch}
    assert set_schedule(as_service, "other", **daily)["error"] == "forbidden"
    created = set_schedule(it.agent, "other", **daily)
    assert (created["watch"], set_schedule(it.agent, "other", **daily)) == (it.watch, created)
    assert set_schedule(as_service, "other", watch=None)["error"] == "forbidden"
    assert "watch" not in set_schedule(it.agent, "other", watch=None)
