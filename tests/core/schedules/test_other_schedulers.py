import re

import pytest

from agentcron.core.jobs.job_repository import find_job, save_job
from agentcron.core.schedules.schedule import Cron
from agentcron.entrypoints.library.declaring import Declaration
from tests.support.agents import AgentWorld
from tests.support.mcp import tool

AMBIGUOUS = {
    "0 0 */2 * 1": ["0 0 1-31/2 * 1", "0 0 */2 * *", "0 0 * * 1"],
    "0 0 13 * */2": ["0 0 13 * 0-6/2", "0 0 13 * *", "0 0 * * */2"],
    "0 12 ? * 2": ["0 12 * * MON", "0 12 * * TUE"],
    "0 12 ? * 2-6/2,7": ["0 12 * * MON-FRI/2,SAT", "0 12 * * TUE-SAT/2,SUN"],
    "0 12 ? * 6#3": ["0 12 * * FRI#3", "0 12 * * SAT#3"],
    "0 12 ? * 6L": ["0 12 * * FRIL", "0 12 * * SATL"],
    "0 12 ? * L6": ["0 12 * * FRIL", "0 12 * * SATL"],
}


def create(world, expression):
    return world.request_job(schedule={"cron": expression})


@pytest.mark.parametrize("expression", AMBIGUOUS)
def test_a_new_or_edited_job_is_given_the_clear_spellings(world, expression):
    refused = create(world, expression).json
    assert refused["field"] == "schedule.cron"
    assert re.findall(r"'(\d[^']+)'", refused["message"]) == AMBIGUOUS[expression]
    assert {create(world, clear).status_code for clear in AMBIGUOUS[expression]} == {202}
    edit = {"schedule": {"cron": expression}}
    assert world.job().call("PATCH", "/settings", edit).json == refused
    warning = world.call("POST", "/v1/schedules/preview", edit).json["warnings"][0]
    assert warning.endswith(refused["message"].removeprefix("schedule.cron"))


@pytest.mark.parametrize(
    "days", ["13 * 5", "*/1 * 1", "*/2 * ?", "? * MON#2", "? * 0", "? * 1-7", "? * */2", "* * 2"]
)
def test_what_schedulers_agree_on_is_accepted(world, days):
    assert create(world, f"0 0 {days}").status_code == 202


def store(world, job_id, expression):
    def write(tx):
        job = find_job(tx, job_id)
        job.spec.schedule = Cron(expression, "UTC", "job")
        save_job(tx, job)

    world.engine.transact(write)


@pytest.mark.parametrize("expression", ["0 0 */2 * 1", "0 12 ? * 2"])
def test_a_stored_expression_may_be_repeated(world, expression):
    job = world.job()
    store(world, job.id, expression)
    for edit in {"name": "n"}, {"schedule": {"cron": f" {expression}", "timezone": "Asia/Tokyo"}}:
        assert job.call("PATCH", "/settings", edit).json["schedule"]["cron"] == expression

    def ensure(cron):
        declared = Declaration(cron, "handler", None, False, None, {})
        return world.engine.transact(lambda tx: declared.ensure(tx, "key"))

    store(world, ensure("@daily").id, expression)
    assert ensure(expression).spec.schedule.expression == expression


def test_an_agent_is_refused_only_the_weekday_number():
    world = AgentWorld()
    key = {"X-Api-Key": world.api.api_key}

    def agent(schedule):
        return world.call(
            "POST", "/api/v1/agents/", {"name": "a", "schedule": schedule}, headers=key
        )

    assert "0 12 * * MON" in agent("0 12 ? * 2").json["message"]
    named = {"agent_id": agent("0 0 */2 * 1").json["id"], "schedule_key": "s"}
    assert "MON" in tool(world, "set_schedule", key, expression="0 12 ? * 2", **named)["message"]
    assert tool(world, "set_schedule", key, expression="0 0 */2 * 1", **named)["enabled"]


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("0 12 ? * 2 *", "AWS expression. The same schedule here is '0 12 * * MON'."),
        ("cron(0/15 9-17 ? * 2-6 *)", "same schedule here is '*/15 9-17 * * MON-FRI'."),
        ("0 18 L * ? *", "same schedule here is '0 18 L * *'."),
        ("0 15 10 ? * 6#3", "Quartz expression. The same schedule here is '15 10 * * FRI#3'."),
        ("0 0 12 * * ?", "same schedule here is '0 12 * * *'."),
        ("0 0 12 ? JAN L *", "same schedule here is '0 12 * JAN SAT'."),
        ("30 0 12 * * ?", "nearest here is '0 12 * * *'. There is no field for seconds"),
        ("0 12 * * ? 2030", "nearest here is '0 12 * * *'. There is no field for years"),
        ("0 12 15W * ? *", "same schedule here is '0 12 15W * *'."),
        ("0 0 12 ? * 6L", "same schedule here is '0 12 * * FRIL'."),
        ("0 0 12 ? * 6#9", "No five fields mean the same, as it has '6#9'"),
        ("0 0 12 ? * 0", "not from 1 to 7"),
    ],
)
def test_aws_and_quartz_are_given_five_fields(world, expression, advice):
    assert advice in create(world, expression).json["message"]
