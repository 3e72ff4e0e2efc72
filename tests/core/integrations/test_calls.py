"""What is checked at every use, and what a request is made of."""

import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.integrations import api_credentials, bindings, publishing
from agentcron.core.integrations.integration import CREDENTIALS, OPERATIONS
from tests.support.integrations import BASE_URL, DOCUMENT, TOKEN

OPEN_DOCUMENT = {name: DOCUMENT[name] for name in ("openapi", "info", "paths")}


def refused(action, *arguments, **more):
    with pytest.raises(Refusal) as caught:
        action(*arguments, **more)
    return caught.value


def test_a_call_carries_the_credential_and_shows_nothing(scene):
    call = scene.it.call()
    assert (call.url, call.headers) == (f"{BASE_URL}/status", {"Authorization": f"Bearer {TOKEN}"})
    assert repr(call) == "Call()"


def test_values_stay_text(scene):
    values = {"project": "a../a b?c#{q}%2F", "q": "x&y=é", "label": ["1,2", True], "limit": "7"}
    call = scene.it.call("listIssues", **values, **{"X-Tenant": "a b", "state": None})
    path = "/projects/a..%2Fa%20b%3Fc%23%7Bq%7D%252F/issues"
    assert call.url == f"{BASE_URL}{path}?q=x%26y%3D%C3%A9&limit=7&label=1%2C2&label=true"
    assert call.headers["X-Tenant"] == "a b"


@pytest.mark.parametrize(
    ("values", "field", "advice"),
    [
        ({"project": None}, "parameters.project", "required"),
        ({"project": ""}, "parameters.project", "empty"),
        ({"project": ".."}, "parameters", "another path"),
        ({"project": "."}, "parameters", "another path"),
        ({"project": "../users"}, "parameters", "another path"),
        ({"project": "a\\..\\b"}, "parameters", "another path"),
        ({"limt": 1}, "parameters.limt", "Did you mean 'limit'?"),
        ({"Authorization": "x"}, "parameters.Authorization", "no parameter"),
        ({"limit": 1.5}, "parameters.limit", "whole number"),
        ({"limit": True}, "parameters.limit", "whole number"),
        ({"state": "Open"}, "parameters.state", "open, closed"),
        ({"q": ["a"]}, "parameters.q", "must be a string"),
        ({"q": "a" * 1001}, "parameters.q", "1000"),
        ({"q": "é" * 1000}, "parameters", "2048"),
        ({"X-Tenant": "a\r\nX-Other: b"}, "parameters.X-Tenant", "line break"),
    ],
)
def test_values_that_do_not_fit_are_refused_by_name(scene, values, field, advice):
    values = {"project": "p"} | values
    refusal = refused(scene.it.check, "listIssues", **values)
    assert (refusal.code, refusal.details["field"]) == ("invalid_request", field)
    assert advice in refusal.message
    assert refused(scene.it.call, "listIssues", **values).code == "parameters_invalid"


@pytest.mark.parametrize("operation_id", ["createIssue", "listUsers", "\0"])
def test_only_a_selected_get_is_called(scene, operation_id):
    assert refused(scene.it.check, operation_id).details["field"] == "operation_id"
    assert refused(scene.it.call, operation_id).code == "operation_not_selected"


def approved(scene):
    approver = scene.member()
    scene.it.bind(approver_ids=[approver.id])
    assert refused(scene.it.call).code == "approval_required"
    scene.it.approve(approver)
    scene.it.call()
    return approver


def swap_credential_and_back(scene, _):
    first = scene.it.credential_id
    scene.it.enter_credential("second")
    scene.it.grant()
    scene.it.bind(credential_id=scene.it.credential_id)
    scene.it.bind(credential_id=first)


def withdraw(scene, approver):
    scene.it.act(bindings.withdraw_approval, scene.it.agent(), by=approver)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda s, _: s.it.bind(enabled=False), "binding_disabled"),
        (lambda s, _: s.it.bind(credential_id=None), "credential_required"),
        (lambda s, _: s.it.revoke_grant(), "credential_not_granted"),
        (lambda s, _: s.world.authority.change(s.owner, active=False), "credential_not_granted"),
        (lambda s, _: s.world.authority.change(s.owner, roles={}), "credential_not_granted"),
        (
            lambda s, _: s.it.act(api_credentials.delete_credential, s.it.credential_id, True),
            "credential_not_granted",
        ),
        (lambda s, _: s.it.publish("https://api.example:8443/v2"), "credential_origin_changed"),
        (lambda s, _: s.it.publish(selected=["listUsers"]), "operation_not_selected"),
        (lambda s, _: s.it.publish(), "approval_required"),
        (lambda s, _: s.it.replace_secret("new"), "approval_required"),
        (lambda s, a: s.it.bind(approver_ids=[a.id, s.owner.id]), "approval_required"),
        (lambda s, a: s.world.authority.change(a, active=False), "approval_required"),
        (swap_credential_and_back, "approval_required"),
        (withdraw, "approval_required"),
        (lambda s, _: s.it.act(publishing.delete_integration), "integration_not_found"),
    ],
)
def test_binding_grant_origin_and_approval_are_read_at_every_use(scene, change, code):
    change(scene, approved(scene))
    assert refused(scene.it.call).code == code


def test_a_draft_or_a_pause_keeps_an_approval(scene):
    approved(scene)
    scene.it.upload(OPEN_DOCUMENT | {"paths": {"/other": {"get": {"operationId": "getStatus"}}}})
    scene.it.bind(enabled=False)
    scene.it.bind(enabled=True)
    assert scene.it.call().url == f"{BASE_URL}/status"


def test_a_secret_goes_to_a_new_origin_only_once_it_is_entered_again(scene):
    scene.it.publish("https://other.example/")
    assert refused(scene.it.bind, credential_id=scene.it.credential_id).code == "invalid_request"
    scene.it.replace_secret("new")
    call = scene.it.call()
    assert (call.url, *call.headers.values()) == ("https://other.example/status", "Bearer new")


def test_only_an_approver_approves_and_only_what_they_were_shown(scene):
    approver = scene.member()
    scene.it.bind(approver_ids=[approver.id])
    assert refused(scene.it.approve).code == "forbidden"
    shown = scene.it.terms()
    scene.it.publish(selected=["getStatus", "listUsers"])
    assert refused(scene.it.approve, approver, shown).code == "invalid_state"


def test_removing_an_approver_needs_a_current_approvers_consent(scene):
    approver, newcomer = scene.member(), scene.member()
    scene.it.bind(approver_ids=[approver.id])
    for wanted in [], [newcomer.id]:
        assert scene.patch(approver_ids=wanted).json["binding"]["approver_ids"] == [approver.id]
        assert refused(scene.it.call).code == "approval_required"
    for stranger in scene.owner, newcomer:
        assert refused(scene.it.decide_removal, stranger).code == "forbidden"
    scene.it.decide_removal(approver, consents=False)
    assert scene.detail()["binding"]["proposed_approver_ids"] is None
    scene.it.bind(approver_ids=[newcomer.id])
    scene.it.approve(approver)
    scene.it.decide_removal(approver)
    binding = scene.detail()["binding"]
    assert (binding["approver_ids"], binding["approval"]) == ([newcomer.id], "pending")


def test_when_every_approver_has_left_a_successor_consents(scene):
    scene.world.authority.change(approved(scene), roles={})
    successor = scene.member()
    scene.it.bind(approver_ids=[successor.id])
    scene.it.decide_removal(successor)
    scene.it.approve(successor)
    assert scene.it.call().url


@pytest.mark.parametrize(
    ("entered", "headers"),
    [
        ({"secret": " Bearer abc\n"}, {"Authorization": "Bearer abc"}),
        ({"type": "header", "header": "x-tenant", "secret": "abc "}, {"x-tenant": "abc"}),
        ({"type": "basic", "username": "a", "secret": "b "}, {"Authorization": "Basic YTpiIA=="}),
        ({"type": "basic", "username": "key", "secret": ""}, {"Authorization": "Basic a2V5Og=="}),
    ],
)
def test_each_type_of_credential_makes_its_header(scene, entered, headers):
    scene.it.upload(OPEN_DOCUMENT)
    scene.it.publish()
    scene.it.enter_credential(**entered)
    scene.it.grant()
    scene.it.bind(credential_id=scene.it.credential_id)
    given = {"X-Tenant": "mine"} if "header" in entered else {}
    assert scene.it.call("listIssues", project="p", **given).headers == headers


@pytest.mark.parametrize(
    ("entered", "field"),
    [
        ({"secret": "a\nb"}, "secret"),
        ({"secret": " "}, "secret"),
        ({"type": "basic"}, "type"),
        ({"type": "header", "header": "Host"}, "header"),
    ],
)
def test_an_unfit_credential_is_refused(scene, entered, field):
    assert refused(scene.it.enter_credential, **entered).details["field"] == field


def test_a_credential_of_a_type_that_is_no_longer_taken_is_not_sent(scene):
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "Basic"}}}
    scene.it.upload(DOCUMENT | {"components": schemes})
    scene.it.publish()
    assert refused(scene.it.call).code == "credential_type_not_accepted"


def test_an_open_api_needs_no_credential(scene):
    scene.it.upload(OPEN_DOCUMENT)
    scene.it.publish()
    scene.it.bind(credential_id=None)
    assert scene.it.call().headers == {}


def test_only_managers_publish_and_only_its_owner_grants_a_credential(scene):
    for stranger in scene.member(role="viewer"), scene.world.authority.member():
        assert refused(scene.it.publish, by=stranger).code == "forbidden"
        assert refused(scene.it.enter_credential, by=stranger).code == "forbidden"
    assert refused(scene.it.grant, by=scene.member()).code == "not_found"


@pytest.mark.parametrize(
    "url", ["/v2", "http://api.example", "https://localhost", f"{BASE_URL}?key=1", "https://{x}.a"]
)
def test_the_base_url_meets_the_address_guard(scene, url):
    assert refused(scene.it.publish, url).details["field"] == "base_url"


@pytest.mark.parametrize("selected", [[], ["getStatus", "absent"]])
def test_a_selection_comes_from_the_document(scene, selected):
    assert refused(scene.it.publish, selected=selected).details["field"] == "operation_ids"


def test_deleting_an_integration_deletes_its_secrets(scene):
    def left(tx):
        return [*tx.scan(CREDENTIALS, scene.it.id), *tx.scan(OPERATIONS, scene.it.id)]

    assert scene.world.engine.transact(left)
    scene.it.act(publishing.delete_integration)
    assert not scene.world.engine.transact(left) and scene.agent.get("readiness/")["ready"]
