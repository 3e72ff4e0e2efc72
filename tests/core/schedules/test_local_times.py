from datetime import datetime

import pytest
from click.testing import CliRunner

from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.library.declaring import Declaration
from tests.support.agents import AgentWorld
from tests.support.mcp import tool

CHICAGO = {"run_at": "2027-05-06T10:00", "timezone": "America/Chicago"}
MEANT = "2027-05-06T15:00:00.000Z"


def preview(world, schedule, **more):
    return world.call("POST", "/v1/schedules/preview", {"schedule": schedule, **more}).json


@pytest.mark.parametrize(
    ("run_at", "meant"),
    [
        ("2027-05-06T10:00", MEANT),
        (" 2027-05-06 10:00:00 ", MEANT),
        ("2027-05-06T10:00-05:00", MEANT),
        ("2027-12-06T10:00", "2027-12-06T16:00:00.000Z"),
        ("2027-11-07T01:30-05:00", "2027-11-07T06:30:00.000Z"),
        ("2027-11-07T01:30-06:00", "2027-11-07T07:30:00.000Z"),
    ],
)
def test_a_job_runs_at_the_local_time(world, run_at, meant):
    job = world.job(schedule={"run_at": run_at, "timezone": "america/chicago"})
    assert job.read("next_run_at") == (meant,)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"run_at": "2027-03-14T02:30"}, "the clocks skip 02:30 on 2027-03-14"),
        ({"run_at": "2027-11-07T01:30"}, "01:30:00-05:00 for the first, or 2027-11-07T01:30:00-06"),
        ({"run_at": "2027-05-06T10:00Z"}, "Remove that ending to mean 10:00 in America/Chicago"),
        ({"run_at": "2027-05-06"}, "needs a time of day"),
        ({"run_at": "0001-01-01T00:00"}, "in the years"),
        ({"run_at": "9999-12-31T23:59"}, "in the years"),
        ({"run_at": "0001-01-01T00:00+01:00"}, "in the years"),
        ({"timezone": "CST"}, "'America/Chicago'"),
    ],
)
def test_a_local_time_that_is_not_one_instant_is_refused(world, change, advice):
    assert advice in world.request_job(schedule=CHICAGO | change).json["message"]


def test_a_missing_offset_is_not_answered_with_z(world):
    message = world.request_job(schedule={"run_at": CHICAGO["run_at"]}).json["message"]
    assert "Give schedule.timezone" in message
    assert "Z" not in message
    message = world.request_job(starts_at=CHICAGO["run_at"]).json["message"]
    assert "Z only if the time is in UTC" in message


def test_a_preview_shows_the_local_time(world):
    local = "2027-05-06T10:00:00-05:00"
    assert preview(world, CHICAGO)["occurrences"] == [{"at": MEANT, "local": local}]
    options = "--run-at 2027-05-06T10:00 -z America/Chicago --after 2027-01-01T00:00Z"
    assert f"{MEANT}  {local}" in CliRunner().invoke(main, f"preview {options}").output


def test_the_library_takes_a_naive_datetime_with_its_zone(world):
    schedule = CHICAGO | {"run_at": datetime.fromisoformat(CHICAGO["run_at"])}
    declared = Declaration(schedule, "handler", None, False, None, {})
    job = world.engine.transact(lambda tx: declared.ensure(tx, "key"))
    assert job.progress.next_run_at_ms == datetime.fromisoformat(MEANT).timestamp() * 1000


def test_a_named_timer_takes_it_as_a_tool_and_is_told_the_offset_over_rest():
    world = AgentWorld()
    key = {"X-Api-Key": world.api.api_key}
    agent_id = world.call("POST", "/api/v1/agents/", {"name": "a"}, headers=key).json["id"]
    timer = {"schedule_key": "t", **CHICAGO}
    path, keyed = f"/api/v1/agents/{agent_id}/schedules/", key | {"Idempotency-Key": "k"}
    refused = world.call("POST", path, timer, headers=keyed)
    assert refused.status_code == 400
    assert "write 2027-05-06T10:00:00-05:00" in refused.json["message"]
    assert tool(world, "set_schedule", key, agent_id=agent_id, **timer)["run_at"] == MEANT


def test_a_bound_is_not_rounded_up_to_an_occurrence(world):
    just_before, nine = "2027-01-02T08:59:59.9999Z", "2027-01-02T09:00:00.000Z"
    daily = {"cron": "0 9 * * *"}
    assert preview(world, daily, after=just_before)["occurrences"][0]["at"] == nine
    assert nine in CliRunner().invoke(main, f"preview '0 9 * * *' --after {just_before}").output
    world.uses_additions = True
    world.job(schedule=daily, ends_at=just_before)
    unbounded = world.job(schedule=daily)
    world.run(2 * 86_400_000)
    assert world.sent("scheduled_at").count(nine) == 1
    assert len(unbounded.call("GET", f"/runs?until={just_before}").json["runs"]) == 1
