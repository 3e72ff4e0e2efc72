"""Who can reach a target, a job or a run, tried on every route that there is."""

import re

import pytest

from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.targets.declared import TARGETS
from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.operations.jobs import owned
from tests.support.mcp import tool
from tests.support.owners import HOOK_URL, HOURLY, SOON, declare, grant
from tests.support.service import CHECKOUT
from tests.support.world import HOUR, MINUTE, WEBHOOK_URL, refusal, reply

BY_ID = [op for op in OPERATIONS.values() if op.access == "management_token"]
ABOUT_THE_ADDRESS = {"moveWebhook", "getWebhook", "retryWebhook", "rotateSecret", "takeTrigger"}
USES = ("target", "then", "on_failure")
ALL_SCOPES = ("agents:read", "agents:manage", "agents:inbox")
BODIES = {
    "updateJob": {"max_runs": 5},
    "moveWebhook": {"url": WEBHOOK_URL},
    "putJob": {"schedule": HOURLY, "target": "hook"},
    "changeJobs": {"action": "pause", "label": "a=b"},
}
each_route = pytest.mark.parametrize("operation", [*BY_ID, *owned.routes], ids=lambda op: op.id)


def call(owner, operation, job_id, run_id="run_x", body=None):
    path = operation.path.format(id=job_id, run_id=run_id, key="a")
    return owner.call(operation.method, path, body or BODIES.get(operation.id))


def failed_job(world):
    """The ids of a job of Ada's, and of its failed run."""
    world.ada.job("a", labels={"a": "b"})
    world.on_trigger = lambda _: reply(404)
    world.run(HOUR)
    [run] = world.ada.listed("runs")
    return run["job_id"], run["run_id"]


def stored(world, table):
    return world.store.scan(table.partition(), limit=1000)


@pytest.mark.parametrize("operation", BY_ID, ids=lambda op: op.id)
def test_the_owners_key_works_on_every_route_that_leaves_the_target_alone(world, operation):
    ids, targets = failed_job(world), stored(world, TARGETS)
    if operation.id == "stopRun":
        call(world.ada, OPERATIONS["retryRun"], *ids)
    answer = call(world.owner(world.member, scopes=ALL_SCOPES), operation, *ids)
    if operation.id in {*ABOUT_THE_ADDRESS, "rotateToken"}:
        assert refusal(answer) == (409, "invalid_state")
        assert "target" in answer.json["message"]
    else:
        assert answer.status_code == operation.status
    assert not re.search(f"10.1.2.3|private-path|{world.secret[:10]}", answer.text)
    assert stored(world, TARGETS) == targets


def test_the_key_works_on_the_address_of_a_job_that_has_its_own(world, ada):
    issued = world.call("POST", "/v1/jobs", {"delivery": "inbox", "schedule": SOON}).json
    ada.adopt(issued["management_token"])
    path = f"/v1/jobs/{issued['job_id']}"
    world.run(MINUTE)
    assert refusal(ada.call("POST", f"{path}/inbox")) == (403, "forbidden")
    consumer = world.owner(world.member, scopes=["agents:inbox"])
    assert len(consumer.call("POST", f"{path}/inbox").json["triggers"]) == 1
    assert ada.call("POST", f"{path}/rotate-secret").json["hmac_secret"] != issued["hmac_secret"]
    assert ada.call("PUT", f"{path}/webhook", {"url": WEBHOOK_URL}).status_code == 200
    private = ada.call("PUT", f"{path}/webhook", {"url": HOOK_URL})
    assert refusal(private) == (400, "webhook_url_refused")


@pytest.mark.parametrize("operation", BY_ID, ids=lambda op: op.id)
def test_no_key_reaches_another_members_job_an_anonymous_one_or_a_hand_on(world, ada, operation):
    declare(world, "next", world.member.id)
    ada.job("teller", SOON, on_failure="next")
    anonymous = world.job(schedule={"cron": "@yearly"})
    world.on_trigger = lambda _: reply(404)
    world.run(MINUTE)
    [own], [run] = ada.listed("jobs"), ada.listed("runs")
    [hand_on] = set(world.sent("job_id")) - {own["job_id"]}
    bob = world.owner(world.authority.member(name="bob"), scopes=ALL_SCOPES)
    ada = world.owner(world.member, scopes=ALL_SCOPES)
    before = stored(world, JOBS)
    for owner, job_id in (bob, own["job_id"]), (ada, anonymous.id), (ada, hand_on):
        assert refusal(call(owner, operation, job_id, run["run_id"])) == (404, "not_found")
    assert stored(world, JOBS) == before


def test_one_member_never_sees_or_moves_anothers_jobs_or_runs(world, ada):
    job_id, _ = failed_job(world)
    member = world.authority.member(name="bob")
    grant(world, "hook", member.id)
    bob = world.owner(member)
    for query in "", "label=a=b", "status=active", "target=hook":
        assert bob.listed("jobs", query) == []
    assert bob.listed("runs") == bob.listed("runs", "label=a=b") == []
    assert (bob.bulk("delete", "a=b"), bob.resend()["count"]) == (0, 0)
    assert bob.call("GET", "/v1/jobs/by-key/a").status_code == 404
    assert bob.put("a").json["job_id"] != job_id
    assert ada.keys("label=a=b") == world.owner(world.member).keys() == ["a"]


@each_route
def test_scopes_roles_services_and_revocation_are_honoured(world, ada, operation):
    ids, authority = failed_job(world), world.authority
    organization = authority.organization()
    authority.change(world.member, roles={organization.id: "viewer"})
    before = stored(world, JOBS)
    viewer = world.owner(world.member, organization, ALL_SCOPES)
    for reader in viewer, world.owner(world.member, scopes=["agents:read"]):
        assert (call(reader, operation, *ids).status_code == 403) == (operation.method != "GET")
    if operation.method == "GET":
        assert (
            call(world.owner(world.member, scopes=ALL_SCOPES[1:]), operation, *ids).status_code
            == 403
        )
    service = world.owner(authority.service(organization), scopes=ALL_SCOPES)
    assert call(service, operation, *ids).status_code == 403
    authority.change_key(ada.api_key, active=False)
    assert call(ada, operation, *ids).status_code == 401
    authority.change(world.member, active=False)
    assert call(viewer, operation, *ids).status_code == 401
    assert call(world, operation, *ids).status_code == 401
    assert stored(world, JOBS) == before


@pytest.mark.parametrize("field", USES)
def test_an_anonymous_caller_cannot_name_a_target(world, ada, field):
    plain, adopted, use = world.job(), world.job(), {field: "hook"}
    ada.adopt(adopted.token)
    answers = [
        world.request_job(**use).json,
        world.call("POST", "/", {"delivery": "inbox", "schedule": SOON, **use}).json,
        tool(world, "create_job", delivery="inbox", schedule=SOON, **use),
    ]
    for job in plain, adopted:
        answers += [job.call("PATCH", suffix, use).json for suffix in ("", "/settings")]
        answers.append(tool(world, "edit_job", job_id=job.id, management_token=job.token, **use))
    assert {(each["error"], each["field"]) for each in answers} == {("invalid_request", field)}


@pytest.mark.parametrize("field", USES)
def test_a_token_ends_when_its_job_names_a_target(world, ada, field):
    job = world.job()
    ada.adopt(job.token)
    assert ada.call("PATCH", f"/v1/jobs/{job.id}/settings", {field: "hook"}).json[field] == "hook"
    assert refusal(job.call("POST", "/run")) == refusal(job.poll()) == (401, "unauthorized")
    assert refusal(ada.call("POST", f"/v1/jobs/{job.id}/rotate-token")) == (409, "invalid_state")


@pytest.mark.parametrize("was_granted", [False, True])
@pytest.mark.parametrize("field", USES)
def test_a_key_cannot_name_a_target_that_it_is_not_granted(world, ada, field, was_granted):
    declare(world, "payroll", *[world.member.id] * was_granted)
    grant(world, "payroll", world.member.id, granted=False)
    path, use = ada.job("a"), {field: "payroll"}
    for answer in (
        ada.put("a", **use),
        ada.put("b", **use),
        ada.call("PATCH", f"{path}/settings", use),
    ):
        assert (answer.status_code, answer.json["field"]) == (400, field)
    assert "payroll" not in ada.put("b", **{field: "payrol"}).text
    assert ada.call("GET", "/v1/targets").json == {"targets": [{"name": "hook", "kind": "webhook"}]}
    assert ada.keys() == ["a"]


def test_a_revoked_grant_stops_the_jobs_that_already_use_it(world, ada):
    job_id, run_id = failed_job(world)
    grant(world, "hook", world.member.id, granted=False)
    world.triggers.clear()
    ada.call("POST", f"/v1/jobs/{job_id}/run")
    ada.call("POST", f"/v1/jobs/{job_id}/runs/{run_id}/retry")
    world.run(HOUR)
    ada.resend()
    world.run(MINUTE)
    assert world.triggers == []
    assert [run["final_reason"] for run in ada.listed("runs")] == ["target_not_granted"] * 3


@pytest.mark.parametrize("field", ["webhook_url", "url", "command", "outgoing_auth", "delivery"])
def test_a_job_cannot_bring_an_address_or_a_header_to_its_target(ada, field):
    path, given = ada.job("a"), {field: {"value": "x"}}
    assert ada.put("a", **given).json["field"] == field
    assert ada.call("PATCH", f"{path}/settings", given).status_code in (400, 409)


def test_no_route_or_tool_takes_a_targets_definition(world, ada):
    before = stored(world, TARGETS)
    definition = {"name": "hook", "command": ["true"]}
    for method in "POST", "PUT", "PATCH", "DELETE":
        assert ada.call(method, "/v1/targets", definition).status_code == 405
        assert ada.call(method, "/v1/targets/hook", definition).status_code == 404
    assert ada.put("a", target=definition).json["field"] == "target"
    for name in {*JOB_TOOLS, *AGENT_TOOLS, *TARGET_TOOLS}:
        assert "error" in tool(world, name, {"X-Api-Key": ada.api_key}, command=["true"])
    assert stored(world, TARGETS) == before


def test_nothing_that_serves_http_can_write_a_target():
    """Routes, tools and pages alike: none of their code reaches what declares or grants one.

    They remove one only by deleting the job that has it to itself.
    """
    graph = pytest.importorskip("grimp").build_graph("agentcron", cache_dir=None)
    served = graph.find_upstream_modules("agentcron.entrypoints.web")
    assert {"agentcron.entrypoints.console.app", "agentcron.entrypoints.mcp.tools"} <= served

    def modules_that(verb):
        return {
            ".".join(["agentcron", *path.relative_to(CHECKOUT).with_suffix("").parts])
            for folder in ("core", "entrypoints")
            for path in (CHECKOUT / folder).rglob("*.py")
            if re.search(rf"\.{verb}\(\s*TARGETS", path.read_text())
        }

    assert modules_that("put") and not modules_that("put") & served
    assert modules_that("delete") & served == {"agentcron.core.management.own_targets"}
