"""ETags, the two gates, the quota, and input that no route may choke on."""

import pytest

from agentcron.core.access.api_keys import SCOPES
from agentcron.core.ports.store import StoreUnavailable
from agentcron.entrypoints.operations.catalog import OPERATIONS
from tests.entrypoints.rest.test_agents_authority import (
    ROUTES,
    stage,
    start_if_needed,
    valid_request,
)
from tests.support.agents import CONTRACT, FRESH, AgentWorld
from tests.support.world import MINUTE, SECOND, refusal

CONDITIONAL = [
    *("updateConfiguration", "moveAgent", "updateIntegration"),
    *("updateSchedule", "deleteSchedule", "enableSchedule", "disableSchedule"),
]
ORDINARY = ["putAgent", "updateAgent", "deleteAgent"]


def strict_request(scene, name):
    contract = {"etag": scene.agent.etag(), "contract": CONTRACT} if name in ORDINARY else {}
    return valid_request(scene, name) | contract


@pytest.mark.parametrize("name", CONDITIONAL + ORDINARY)
def test_a_conditional_write_takes_its_own_exact_etag_and_a_retry_key(name):
    scene = stage()
    request, api = strict_request(scene, name), scene.agent.api
    etag = request["etag"]

    def answer(**changes):
        return refusal(api.call(**request | changes))

    assert answer(etag=None) == (428, "configuration_revision_required")
    for malformed in ("*", f"W/{etag}", f"{etag}, {etag}", etag.strip('"'), ""):
        assert answer(etag=malformed) == (400, "configuration_revision_invalid")
    three_kinds = {scene.agent.etag(), scene.agent.etag("configuration/"), scene.schedule.etag()}
    assert len(three_kinds) == 3
    for wrong in three_kinds - {etag} | {'"stale"'}:
        assert answer(etag=wrong) == (412, "configuration_revision_conflict")
    assert answer(key=None) == answer(key=" ") == (400, "idempotency_key_required")
    assert api.call(**request).status_code == ROUTES[name][1]


def test_creating_a_schedule_needs_a_retry_key():
    scene = stage()
    refused = scene.agent.api.call(**valid_request(scene, "createSchedule") | {"key": None})
    assert refusal(refused) == (400, "idempotency_key_required")


def test_a_condition_is_never_silently_ignored():
    agent = AgentWorld().api.agent()
    request = {"body": {"name": "New"}, "key": FRESH, "etag": agent.etag()}
    for method in ("PUT", "PATCH", "DELETE"):
        assert refusal(agent.call(method, **request)) == (400, "api_contract_required")
    assert agent.call("PATCH", contract="2020-01-01", **request).json["field"] == "X-API-Contract"
    assert agent.call("POST", "deactivate/", etag=agent.etag()).json["field"] == "If-Match"


def test_the_agents_revision_moves_for_each_real_change_and_never_back():
    api = AgentWorld().api
    agent = api.agent(charter="a")
    etags = [agent.etag(), api.agent(charter="a").etag()]
    assert agent.call("PATCH", body={"charter": "a"}).headers["ETag"] == etags[0]
    assert agent.call("POST", "activate/").headers["ETag"] == etags[0]
    etags += [agent.call("PATCH", body={"charter": text}).headers["ETag"] for text in "ba"]
    etags += [agent.call("POST", path).headers["ETag"] for path in ("deactivate/", "halt/")]
    agent.configure(proactive_opt_in=True)
    etags.append(agent.etag())
    assert len(set(etags)) == len(etags)


@pytest.mark.parametrize("name", ROUTES)
def test_the_shut_gate_stops_only_new_configuration_and_the_quota_spares_only_stops(name):
    scene = stage()
    start_if_needed(scene, name)
    request = valid_request(scene, name)
    scene.world.set_policy(configuration_enabled=False, admission_enabled=True)
    api = scene.world.api_for(scene.owner, scene.organization, SCOPES)
    answer = api.call(**request)
    is_gated = name in [*CONDITIONAL, "createSchedule"]
    assert answer.status_code == (503 if is_gated else ROUTES[name][1])
    assert ("RateLimit-Limit" in answer.headers) == (name not in ("haltAgent", "deleteSchedule"))


@pytest.mark.parametrize("name", ["createSchedule", "updateAgent"])
def test_the_shut_gate_names_its_variable_has_no_retry_hint_and_lets_replays_by(name):
    scene = stage()
    request, api = strict_request(scene, name), scene.agent.api
    first = api.call(**request | {"key": "k"})
    scene.world.set_policy(configuration_enabled=False)
    assert api.call(**request | {"key": "k"}).json == first.json
    shut = api.call(**request)
    assert refusal(shut) == (503, "configuration_unavailable")
    assert "API_CONFIGURATION_ENABLED" in shut.json["message"]
    assert "Retry-After" not in shut.headers


def test_both_gates_are_off_by_default(world):
    policy = world.engine.policy
    assert (policy.configuration_enabled, policy.admission_enabled) == (False, False)


def test_a_keys_requests_and_replays_share_a_quota_for_each_minute():
    scene = stage()
    world, api = scene.world, scene.agent.api
    request = valid_request(scene, "createSchedule") | {"key": "k"}
    deletion = valid_request(scene, "deleteSchedule")
    world.set_policy(admission_enabled=True, requests_per_minute=2)
    world.downtime(20 * SECOND)
    answers = [api.call(**request) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [201, 201, 429]
    assert [answer.headers["RateLimit-Remaining"] for answer in answers] == ["1", "0", "0"]
    assert answers[2].headers["RateLimit-Reset"] == answers[2].headers["Retry-After"] == "40"
    assert api.call(**deletion).status_code == 204
    assert scene.agent.post("halt/")["is_halted"]
    assert world.api_for(scene.owner).call("GET", "/agents/").status_code == 200
    world.downtime(MINUTE)
    assert scene.agent.call("GET").headers["RateLimit-Remaining"] == "1"


def test_a_quota_that_cannot_be_counted_is_a_503_with_a_retry_hint(monkeypatch):
    def unavailable(*args, **kwargs):
        raise StoreUnavailable("down")

    world = AgentWorld(admission_enabled=True)
    monkeypatch.setattr(world.store, "tallies", unavailable)
    answer = world.api.call("GET", "/agents/")
    assert refusal(answer) == (503, "admission_unavailable")
    assert "API_ADMISSION_ENABLED" in answer.json["message"]
    assert int(answer.headers["Retry-After"]) > 0


def test_a_request_may_be_512_kb():
    api = AgentWorld().api
    body = b'{"name": "Padded"}'.ljust(512 * 1024)
    assert api.call("POST", "/agents/", body).status_code == 201
    assert refusal(api.call("POST", "/agents/", body + b" ")) == (413, "payload_too_large")


ODD_VALUES = [None, True, -1e300, [], {"a": {}}, "", " ", "\0", "\ud800", "🙂²\n", "@every ²h"]
ODD_VALUES += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z"]


@pytest.mark.parametrize("name", ROUTES)
def test_no_input_causes_a_500(name, monkeypatch):
    scene = stage()
    operation, request = OPERATIONS[name], valid_request(scene, name)
    monkeypatch.setattr(scene.world.store, "commit", lambda changes: [True])
    changes = [{"body": body} for body in (b"{", b"[]", b"7", b"\xff", b'{"":1}')]
    changes += [{"key": "k" * 300}, {"key": "\xe9"}, {"etag": '"\xe9"'}]
    for field in operation.body.fields if operation.body else ():
        changes += [{"body": request["body"] | {field: value}} for value in ODD_VALUES]
    for field in operation.query.fields if operation.query else ():
        values = ("0", "%00", "%ff", "%C2%B2", "9" * 30, f"1&{field}=2")
        changes += [{"path": f"{request['path']}?{field}={value}"} for value in values]
    for known in scene.ids.values():
        changes += [{"path": request["path"].replace(known, odd)} for odd in ("x", "%00", "%ff")]
    for change in changes:
        assert scene.agent.api.call(**request | change).status_code < 500, change
