"""Every route against every kind of key."""

from types import SimpleNamespace

import pytest

from agentcron.entrypoints.operations.catalog import OPERATIONS
from tests.support.agents import BOTH_SCOPES, FRESH, AgentWorld, Api
from tests.support.world import MINUTE, WEBHOOK_URL, reply

# What each is for, its answer to a key that may use it, and a valid body.
ROUTES = {
    "getGates": ("browse", 200, None),
    "listWorkspaces": ("browse", 200, None),
    "listAgents": ("browse", 200, None),
    "createAgent": ("create", 201, {"name": "New"}),
    "getAgent": ("read", 200, None),
    "putAgent": ("write", 200, {"name": "New"}),
    "updateAgent": ("write", 200, {"charter": "New"}),
    "deleteAgent": ("write", 204, None),
    "getConfiguration": ("read", 200, None),
    "updateConfiguration": ("write", 200, {"charter": "New"}),
    "moveAgent": ("write", 200, {"workspace_type": "team"}),
    "getReadiness": ("read", 200, None),
    "activateAgent": ("write", 200, None),
    "deactivateAgent": ("write", 200, {}),
    "haltAgent": ("write", 200, {}),
    "listSchedules": ("read schedule", 200, None),
    "getSchedule": ("read schedule", 200, None),
    "createSchedule": ("write schedule", 201, {"schedule_key": "new", "expression": "@daily"}),
    "updateSchedule": ("write schedule", 200, {"name": "New"}),
    "deleteSchedule": ("write schedule", 204, None),
    "enableSchedule": ("write schedule", 200, {}),
    "disableSchedule": ("write schedule", 200, None),
    "getAgentWebhook": ("read", 200, None),
    "putAgentWebhook": ("write", 200, {"url": WEBHOOK_URL}),
    "deleteAgentWebhook": ("write", 204, None),
    "retryAgentWebhook": ("write", 202, None),
    "rotateAgentSecret": ("write", 200, {}),
    "listAgentRuns": ("read", 200, None),
    "getAgentRun": ("read", 200, None),
    "getAgentStats": ("read", 200, None),
    "runAgent": ("write", 202, None),
    "runSchedule": ("write schedule", 202, None),
    "retryAgentRun": ("write", 202, None),
    "stopAgentRun": ("write", 200, None),
    "getAgentDelivery": ("read", 200, None),
    "setAgentDelivery": ("write", 200, {"mode": "inbox"}),
    "takeAgentTrigger": ("consume", 200, {}),
    "listIntegrations": ("read", 200, None),
    "getIntegration": ("read", 200, None),
    "updateIntegration": ("write", 200, {"enabled": True}),
    "getIntegrationSetup": ("read", 200, None),
}

OK = None
PURPOSES = ("browse", "create", "read", "write", "read schedule", "write schedule", "consume")
KEYS = {
    "owner": (OK, OK, OK, OK, OK, OK, 403),
    "teammate": (OK, OK, OK, OK, OK, OK, 403),
    "read scope": (OK, 403, OK, 403, OK, 403, 403),
    "manage scope": (403, OK, 403, OK, 403, OK, 403),
    "inbox scope": (403, 403, 403, 403, 403, 403, OK),
    "viewer": (OK, 403, OK, 403, OK, 403, 403),
    "viewer with inbox scope": (403,) * 7,
    "colleague outside the team": (OK, OK, 404, 404, 404, 404, 403),
    "that colleague with inbox scope": (403, 403, 403, 403, 403, 403, 404),
    "owner's personal key": (OK, OK, 404, 404, 404, 404, 403),
    "owner's key for another organization": (OK, OK, 404, 404, 404, 404, 403),
    "service granted the agent": (403, 403, 403, 403, OK, OK, 403),
    "service granted the team": (403, 403, 403, 403, OK, OK, 403),
    "service with read scope": (403, 403, 403, 403, OK, 403, 403),
    "service with no grant": (403, 403, 403, 403, 404, 404, 403),
    "another organization's service": (403, 403, 403, 403, 404, 404, 403),
    "revoked": (401,) * 7,
    "unknown": (401,) * 7,
    "none": (401,) * 7,
}
INBOX = ["agents:inbox"]


def stage(**policy):
    """An inactive agent of a Team, with a schedule, a run and a webhook being verified."""
    world = AgentWorld(**policy)
    organization = world.authority.organization()
    team = world.authority.team(organization)
    owner = world.authority.member(organization, [team])
    agent = world.api_for(owner, organization).agent(is_active=False, team_id=team.id)
    schedule = agent.schedule()
    world.on_challenge = lambda request: reply()
    agent.connect()
    agent.post("activate/")
    world.run(MINUTE)
    agent.post("deactivate/")
    ids = {"id": agent.id, "schedule_id": schedule.id, "run_id": agent.runs()[0]["run_id"]}
    ids["integration_id"] = "inbox"
    return SimpleNamespace(**locals())


def start_if_needed(scene, name):
    if name in ("runAgent", "runSchedule", "retryAgentRun", "stopAgentRun", "takeAgentTrigger"):
        scene.agent.call("PUT", "delivery/", {"mode": "inbox"})
        scene.agent.post("activate/")
        scene.world.run(MINUTE)
    if name == "stopAgentRun":
        scene.agent.call("POST", f"runs/{scene.ids['run_id']}/retry/")


def valid_request(scene, name):
    operation, body = OPERATIONS[name], ROUTES[name][2]
    path = operation.path.removeprefix("/api/v1").format(**scene.ids)
    request = {"method": operation.method, "path": path, "body": body, "key": FRESH}
    if name == "moveAgent":
        request["body"] = body | {"team_id": scene.team.id}
    if operation.headers.get("If-Match"):
        is_schedule = "{schedule_id}" in operation.path
        tagged = "integrations/inbox/" if name == "updateIntegration" else "configuration/"
        etag = scene.schedule.etag() if is_schedule else scene.agent.etag(tagged)
        request["etag"] = etag
    return request


def clients(scene):
    world, authority, organization = scene.world, scene.world.authority, scene.organization
    other = authority.organization("Other")
    authority.change(scene.owner, roles={organization.id: "manager", other.id: "manager"})

    def member(*args, scopes=BOTH_SCOPES, **kwargs):
        return world.api_for(authority.member(organization, *args, **kwargs), organization, scopes)

    granted = authority.service(organization, [scene.agent])
    revoked = world.api_for(scene.owner, organization)
    authority.change_key(revoked.api_key, active=False)
    return {
        "owner": scene.agent.api,
        "teammate": member([scene.team]),
        "read scope": world.api_for(scene.owner, organization, ["agents:read"]),
        "manage scope": world.api_for(scene.owner, organization, ["agents:manage"]),
        "inbox scope": world.api_for(scene.owner, organization, INBOX),
        "viewer with inbox scope": member([scene.team], role="viewer", scopes=INBOX),
        "that colleague with inbox scope": member(scopes=INBOX),
        "viewer": member([scene.team], role="viewer"),
        "colleague outside the team": member(),
        "owner's personal key": world.api_for(scene.owner),
        "owner's key for another organization": world.api_for(scene.owner, other),
        "service granted the agent": world.api_for(granted),
        "service granted the team": world.api_for(
            authority.service(organization, [], [scene.team])
        ),
        "service with read scope": world.api_for(granted, scopes=["agents:read"]),
        "service with no grant": world.api_for(authority.service(organization)),
        "another organization's service": world.api_for(
            authority.service(other, [scene.agent], [scene.team])
        ),
        "revoked": revoked,
        "unknown": Api(world, "act_ak_" + "a" * 48),
        "none": Api(world, None),
    }


def test_every_route_has_a_row():
    assert set(ROUTES) == {
        name
        for name, op in OPERATIONS.items()
        if op.path.startswith("/api/") and op.access == "api_key"
    }


def test_only_the_webhooks_callback_needs_no_key():
    ours = [op for op in OPERATIONS.values() if op.path.startswith("/api/v1")]
    assert [op.id for op in ours if op.access != "api_key"] == ["verifyAgentWebhook"]


@pytest.mark.parametrize("name", ROUTES)
def test_each_kind_of_key_gets_its_answer(name, monkeypatch):
    scene = stage()
    start_if_needed(scene, name)
    apis, request = clients(scene), valid_request(scene, name)
    purpose, success, _ = ROUTES[name]
    # Commits are noted and not made, so each key meets the same store.
    commits = []
    monkeypatch.setattr(scene.world.store, "commit", lambda c: commits.extend(c) or [True])
    for kind, row in KEYS.items():
        commits.clear()
        refused_with = row[PURPOSES.index(purpose)]
        assert apis[kind].call(**request).status_code == (refused_with or success), kind
        assert bool(commits) == (not refused_with and request["method"] != "GET"), kind


@pytest.mark.parametrize(
    ("caller", "record", "change", "status"),
    [
        ("owner", "key", {"active": False}, 401),
        ("owner", "key", {"scopes": ["agents:read"]}, 403),
        ("owner", "owner", {"active": False}, 401),
        ("owner", "owner", {"roles": {}}, 401),
        ("owner", "owner", {"team_ids": []}, 404),
        ("owner", "team", {"active": False}, 404),
        ("owner", "organization", {"active": False}, 401),
        ("service", "service", {"active": False}, 401),
        ("service", "service", {"agent_ids": []}, 404),
        ("service", "team", {"active": False}, 404),
        ("service", "organization", {"services_enabled": False}, 401),
    ],
    ids=str,
)
def test_a_revocation_holds_from_the_next_request_replays_included(caller, record, change, status):
    scene = stage()
    authority = scene.world.authority
    scene.service = authority.service(scene.organization, [scene.agent])
    api = scene.world.api_for(getattr(scene, caller), scene.organization)
    request = valid_request(scene, "createSchedule") | {"key": "k"}
    assert api.call(**request).status_code == 201
    if record == "key":
        authority.change_key(api.api_key, **change)
    else:
        authority.change(getattr(scene, record), **change)
    assert api.call(**request).status_code == status


def test_a_private_agent_is_hidden_from_everyone_but_its_owner():
    scene = stage()
    apis = clients(scene)
    private, personal = apis["owner"].agent(), apis["owner's personal key"].agent()
    for agent, api in [(private, apis["teammate"]), (personal, scene.world.api)]:
        assert agent.through(api).call("GET").status_code == 404
    listed = apis["teammate"].call("GET", "/agents/").json["results"]
    assert [agent["id"] for agent in listed] == [scene.agent.id]


def test_a_key_works_as_a_bearer_token_too():
    world = AgentWorld()
    assert world.call("GET", "/api/v1/agents/", token=world.api.api_key).status_code == 200
