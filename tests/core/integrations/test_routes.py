"""What a key can see and change."""

import json

import pytest

from agentcron.core.integrations import publishing
from agentcron.core.integrations.integration import BINDINGS
from tests.support.agents import FRESH
from tests.support.integrations import BASE_URL, DOCUMENT, TOKEN, IntegrationHandle
from tests.support.world import PUBLIC_URL, refusal

UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"


def patch_native(agent, name, **fields):
    path = f"integrations/{name}/?kind=native"
    return agent.call("PATCH", path, fields, key=FRESH, etag=agent.etag(path))


def test_the_list_goes_by_kind_and_in_bounded_pages(scene):
    def listed(query):
        return [each["id"] for each in scene.agent.get(f"integrations/?{query}")["results"]]

    assert listed("kind=native") == ["webhook", "inbox"]
    assert listed("kind=openapi") == listed("page=2&page_size=2") == [scene.it.id]
    assert "kind=native" in scene.agent.get("integrations/?kind=native&page_size=1")["next"]
    for query in "kind=mcp", "page_size=101", "page=0":
        assert scene.agent.call("GET", f"integrations/?{query}").status_code == 400


def test_only_its_own_organizations_integrations_exist_for_an_agent(scene):
    other = scene.world.authority.organization("Other")
    foreign = scene.world.api_for(scene.world.authority.member(other), other).agent()
    for agent in foreign, scene.world.api.agent():
        assert agent.get("integrations/?kind=openapi")["count"] == 0
        assert agent.call("GET", f"integrations/{scene.it.id}/").status_code == 404
    for path in f"{scene.it.id}/?kind=native", "webhook/?kind=openapi", "%00/", f"{UNKNOWN_ID}/":
        assert scene.agent.call("GET", f"integrations/{path}").status_code == 404


def test_the_detail_shows_what_is_selected_published_drafted_and_bound(scene):
    scene.it.upload(DOCUMENT | {"info": {"version": "3"}})
    detail = scene.detail()
    assert (detail["status"], detail["version"], detail["draft_version"]) == (
        "published",
        "2.1",
        "3",
    )
    assert (detail["base_url"], detail["ready"]) == (BASE_URL, True)
    operation_ids = [each["operation_id"] for each in detail["operations"]]
    assert operation_ids == ["getStatus", "listIssues", "createIssue"]
    assert detail["binding"]["credential_id"] == detail["credentials"][0]["id"]


def test_no_answer_and_no_record_shows_the_secret(scene):
    answers = [scene.detail(), scene.detail("setup/"), scene.patch(enabled=False).json]
    records = scene.world.store.scan(f"integration-credentials:{scene.it.id}", limit=9)
    assert records and TOKEN not in json.dumps(answers) + str(records)


@pytest.mark.parametrize(
    "change",
    [
        lambda scene: scene.agent.call("PATCH", body={"charter": "New"}),
        lambda scene: (scene.patch(enabled=False), scene.patch(enabled=True)),
        lambda scene: scene.it.publish(),
        lambda scene: scene.it.upload(DOCUMENT),
        lambda scene: scene.it.replace_secret("another"),
        lambda scene: scene.it.revoke_grant(),
    ],
)
def test_the_etag_covers_the_configuration_and_the_integration(scene, change):
    etag = scene.agent.etag(f"integrations/{scene.it.id}/")
    assert scene.patch(enabled=True).headers["ETag"] == etag
    change(scene)
    assert refusal(scene.patch(etag=etag, enabled=False)) == (
        412,
        "configuration_revision_conflict",
    )


def test_a_binding_leaves_the_agents_own_etags_alone(scene):
    before = scene.agent.etag(), scene.agent.etag("configuration/")
    assert scene.patch(enabled=False).json["enabled"] is False
    assert (scene.agent.etag(), scene.agent.etag("configuration/")) == before


def test_a_replay_gives_the_old_answer_even_with_the_gate_shut(scene):
    path = f"integrations/{scene.it.id}/"
    request = {"key": "k", "etag": scene.agent.etag(path)}
    first = scene.patch(**request, approver_ids=[scene.owner.id])
    scene.it.approve()
    scene.world.set_policy(configuration_enabled=False)
    replay = scene.patch(**request, approver_ids=[scene.owner.id])
    assert (replay.json, replay.headers["ETag"]) == (first.json, first.headers["ETag"])
    assert replay.json["action_required"] and scene.detail()["action_required"] is None
    assert refusal(scene.patch(enabled=False)) == (503, "configuration_unavailable")
    with_another_query = scene.agent.call(
        "PATCH", path, {"approver_ids": [scene.owner.id]}, **request
    )
    assert refusal(with_another_query) == (409, "idempotency_key_conflict")


@pytest.mark.parametrize(
    "loss", [lambda it: it.revoke_grant(), lambda it: it.act(publishing.delete_integration)]
)
def test_a_replay_checks_again_what_it_refers_to(scene, loss):
    request = {"key": "k", "etag": scene.agent.etag(f"integrations/{scene.it.id}/")}
    assert scene.patch(**request, credential_id=scene.it.credential_id).status_code == 200
    loss(scene.it)
    assert scene.patch(**request, credential_id=scene.it.credential_id).status_code == 404


def test_knowing_a_credentials_id_does_not_borrow_it(scene):
    colleague = scene.member()
    theirs = scene.it.enter_credential("theirs", by=colleague)
    refused = scene.patch(credential_id=theirs)
    assert (refused.status_code, refused.json["field"]) == (400, "credential_id")
    assert refused.json == scene.patch(credential_id=UNKNOWN_ID).json
    assert theirs not in json.dumps(scene.detail())
    scene.it.grant(by=colleague)
    assert scene.patch(credential_id=theirs.upper()).json["binding"]["credential_id"] == theirs


def test_another_integrations_credential_is_refused(scene):
    other = IntegrationHandle(scene.world.engine, scene.agent.id)
    other.publish()
    other.enter_credential()
    other.grant()
    assert scene.patch(credential_id=other.credential_id).json["field"] == "credential_id"


def test_disabling_works_when_enabling_would_not(scene):
    scene.it.revoke_grant()
    assert scene.patch(enabled=False).status_code == 200
    assert scene.patch(enabled=True).json["field"] == "credential_id"


def test_approvers_are_unique_active_managers_of_the_organization(scene):
    revoked, outsider = scene.member(), scene.world.authority.member()
    scene.world.authority.change(revoked, active=False)
    many = [scene.member().id for _ in range(101)]
    unfit = [revoked.id, outsider.id, scene.member(role="viewer").id, "ada"]
    for ids in *([each] for each in unfit), [many[0], many[0].upper()], many, many[0], None:
        assert scene.patch(approver_ids=ids).json["field"] == "approver_ids"
    assert scene.patch(approver_ids=many[:100]).status_code == 200


@pytest.mark.parametrize("field", ["approved", "approval", "secret", "base_url"])
def test_a_key_cannot_take_a_guarded_step(scene, field):
    assert scene.patch(**{field: True}).json["field"] == field


def test_setup_hands_off_each_step_in_turn(scene):
    def step():
        required = scene.detail("setup/")["action_required"]
        return required and required["action"]["type"]

    it = scene.it = IntegrationHandle(scene.world.engine, scene.agent.id)
    assert (step(), scene.detail()["status"]) == ("publish_integration", "draft")
    assert refusal(scene.patch(enabled=True)) == (409, "invalid_state")
    it.publish()
    assert step() == "enter_credential"
    it.enter_credential()
    it.grant()
    assert (step(), scene.detail("setup/")["ready"]) == (None, False)
    scene.patch(enabled=True, credential_id=it.credential_id, approver_ids=[scene.owner.id])
    required = scene.detail("setup/")["action_required"]
    assert required["action"]["type"] == "approve_binding"
    assert required["action"]["url"].startswith(f"{PUBLIC_URL}/console/integrations/")
    assert required["workspace"]["organization_id"] == scene.organization.id
    it.approve()
    assert (step(), scene.detail("setup/")["ready"]) == (None, True)
    scene.patch(approver_ids=[])
    assert (step(), scene.detail("setup/")["ready"]) == ("consent_to_removal", True)
    it.revoke_grant()
    assert step() == "grant_credential"


def test_an_agent_with_no_webhook_is_handed_the_page_that_connects_one(scene):
    agent = scene.world.api.agent()
    setup = agent.get("integrations/webhook/setup/?kind=native")
    url = f"{PUBLIC_URL}/console/agents/{agent.id}/webhook"
    assert setup["action_required"]["action"] == {"type": "connect_webhook", "url": url}
    enabled = patch_native(agent, "webhook", enabled=True).json
    assert (enabled["connected"], enabled["action_required"]) == (False, setup["action_required"])
    agent.connect()
    setup = agent.get("integrations/webhook/setup/?kind=native")
    assert (setup["ready"], setup["action_required"]) == (True, None)


def test_disabling_the_webhook_switches_to_the_inbox_and_keeps_the_connection(scene):
    disabled = patch_native(scene.agent, "webhook", enabled=False).json
    assert (disabled["enabled"], disabled["connected"]) == (False, True)
    assert scene.agent.get("delivery/") == {"mode": "inbox"}
    patch_native(scene.agent, "inbox", enabled=False)
    assert scene.agent.get("integrations/webhook/")["ready"]


def test_enabling_the_inbox_gives_a_first_signing_secret_once(scene):
    agent = scene.world.api.agent()
    assert patch_native(agent, "inbox", enabled=True).json["hmac_secret"]
    assert "hmac_secret" not in patch_native(agent, "inbox", enabled=True).json


def test_a_native_connection_takes_no_credential_or_approver(scene):
    for name, value in ("credential_id", scene.it.credential_id), ("approver_ids", []):
        assert patch_native(scene.agent, "webhook", **{name: value}).json["field"] == name


def test_readiness_lists_a_missing_approval_as_a_human_step(scene):
    assert scene.agent.get("readiness/")["ready"]
    scene.patch(approver_ids=[scene.owner.id])
    readiness = scene.agent.get("readiness/")
    [step] = readiness["human_steps"]
    assert step.endswith(scene.detail()["action_required"]["action"]["url"])
    assert (readiness["ready"], readiness["execution_tested"]) == (False, False)
    scene.patch(enabled=False)
    assert scene.agent.get("readiness/")["ready"]


def test_readiness_narrows_to_an_operation_or_a_capability(scene):
    def is_ready(query):
        return scene.agent.get(f"readiness/?{query}")["ready"]

    openapi, native = f"kind=openapi&integration_id={scene.it.id}", "kind=native&integration_id="
    assert is_ready(openapi) and is_ready(f"{openapi}&operation_id=createIssue")
    assert not is_ready(f"{openapi}&operation_id=listUsers")
    assert is_ready(f"{native}webhook&capability=push")
    assert not is_ready(f"{native}webhook&capability=pull") and not is_ready(f"{native}inbox")
    scene.agent.post("deactivate/")
    assert not is_ready(openapi)


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("kind=native", "integration_id"),
        ("integration_id=inbox", "kind"),
        ("operation_id=a", "operation_id"),
        ("kind=native&integration_id=inbox&operation_id=a", "operation_id"),
        (f"kind=openapi&integration_id={UNKNOWN_ID}&capability=pull", "capability"),
    ],
)
def test_readiness_refuses_a_query_that_does_not_go_together(scene, query, field):
    assert scene.agent.call("GET", f"readiness/?{query}").json["field"] == field


def test_an_openapi_binding_makes_an_agent_used(scene):
    team = scene.world.authority.team(scene.organization)
    scene.world.authority.change(scene.owner, team_ids=[team.id])
    scene.agent, unbound = (scene.agent.api.agent(is_active=False) for _ in "12")
    scene.patch(enabled=True)
    patch_native(unbound, "inbox", enabled=True)
    assert refusal(scene.agent.move("team", team)) == (409, "invalid_state")
    assert unbound.move("team", team).status_code == 200


def test_a_key_cannot_move_a_granted_credential_to_another_team(scene):
    team = scene.world.authority.team(scene.organization)
    scene.world.authority.change(scene.owner, team_ids=[team.id])
    unbound = scene.agent.api.agent(is_active=False)
    scene.it.agent_id = unbound.id
    scene.it.grant()
    assert refusal(unbound.move("team", team)) == (409, "invalid_state")


def test_bindings_go_with_their_agent(scene):
    def bindings():
        return scene.world.engine.transact(lambda tx: list(tx.scan(BINDINGS, scene.it.id)))

    assert bindings()
    scene.agent.call("DELETE")
    assert not bindings()
