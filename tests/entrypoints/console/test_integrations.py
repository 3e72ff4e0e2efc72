"""Who may take each guarded step. The way through them is in tests/browser."""

import json
import re
from types import SimpleNamespace

import pytest

from agentcron.core.integrations.documents import MAX_DOCUMENT_BYTES
from agentcron.entrypoints.console.catalog import ROUTES
from tests.support.agents import AgentWorld
from tests.support.console import Tab, signed_in
from tests.support.integrations import BASE_URL, DOCUMENT, TOKEN, usable_integration
from tests.support.world import MINUTE, WEBHOOK_URL

OURS = [route for route in ROUTES if ".integration" in route.handle.__module__]
READ_ONLY = ("list_integrations", "show_integration", "list_for_agent")
GUARDED = [route for route in OURS if route.handle.__name__ not in READ_ONLY]


@pytest.fixture
def scene():
    world = AgentWorld()
    organization = world.authority.organization()
    owner = world.authority.member(organization)
    agent = world.api_for(owner, organization).agent(name="<b>Bot")
    it = usable_integration(world.engine, agent.id)
    it.bind(approver_ids=[owner.id])
    home = f"/integrations/{organization.id}/{it.id}"
    binding = f"{home}/agents/{agent.id}"
    return SimpleNamespace(**locals())


def send(scene, tab, route, **changes):
    """With every field that any form needs."""
    path = route.path.format(
        organization_id=scene.organization.id,
        integration_id=scene.it.id,
        agent_id=scene.agent.id,
        credential_id=scene.it.credential_id,
    )
    if route.method == "GET":
        return tab.get(path, follow=False)
    fields = {
        **{"organization_id": scene.organization.id, "revision": "2", "confirmed": "on"},
        **{"base_url": BASE_URL, "operation_ids": ["getStatus"], "url": WEBHOOK_URL},
        **{"name": "New", "type": "bearer", "secret": "new-secret"},
        **{"decision": "approve", "terms": changes.get("terms") or scene.it.terms()},
    }
    files = {"document": changes.pop("document", json.dumps(DOCUMENT).encode())}
    return tab.post(path, fields | changes, files=files, follow=False)


def route_of(name):
    return next(route for route in OURS if route.handle.__name__ == name)


def is_turned_away(page):
    return page.location == "/console/sign-in" or page.status in (403, 404)


@pytest.mark.parametrize("route", GUARDED, ids=lambda route: route.handle.__name__)
def test_a_guarded_step_is_for_a_manager_who_has_just_signed_in(scene, route):
    world, authority = scene.world, scene.world.authority
    scene.agent.call("PUT", "webhook/", {"url": f"{WEBHOOK_URL}/first"})
    stale, with_a_key = signed_in(world, scene.owner), Tab(world)
    with_a_key.post("/sign-in", {"token": scene.agent.api.api_key})
    world.clock.advance(11 * MINUTE)
    outsider = signed_in(world, authority.member(authority.organization("Other")))
    for tab in stale, with_a_key, signed_in(world):
        assert send(scene, tab, route).location == "/console/sign-in"
    # That form is open to them, for their own organization.
    assert is_turned_away(send(scene, outsider, route)) or route == route_of("show_import")
    tab = signed_in(world, scene.owner)
    authority.change(scene.owner, roles={scene.organization.id: "viewer"})
    assert send(scene, tab, route).status == 403
    authority.change(scene.owner, roles={scene.organization.id: "manager"})
    if route.method == "POST":
        assert send(scene, tab, route, csrf="wrong").status == 403
    page = send(scene, tab, route)
    assert page.status in (200, 303) and not is_turned_away(page), page.text


@pytest.mark.parametrize("route", [r for r in OURS if r.method == "GET"], ids=lambda r: r.path)
def test_a_page_shows_no_secret_and_keeps_names_as_text(scene, route):
    hostile = {"/<b>": {"get": {"operationId": '"><b>', "summary": "<b>"}}}
    scene.it.upload(DOCUMENT | {"paths": hostile, "info": {"title": "<b>", "version": "<b>"}})
    scene.it.publish(selected=['"><b>'])
    page = send(scene, signed_in(scene.world, scene.owner), route)
    assert page.status == 200 and TOKEN not in page.html and "<b>" not in page.html


def test_an_integration_is_seen_by_its_organization_and_the_operator(scene):
    world = scene.world
    viewer = world.authority.member(scene.organization, role="viewer")
    assert "<b>Bot" in signed_in(world).get(scene.home).text
    assert "Tracker" in signed_in(world).get("/integrations").text
    page = signed_in(world, viewer).get(scene.home)
    assert "getStatus" in page.text and "Bot" not in page.text
    for tab in signed_in(world, world.member), signed_in(world, token=world.job().token):
        assert tab.get(scene.home).status == 404 and "Tracker" not in tab.get("/integrations").text
    assert signed_in(world).get(f"/integrations/%00/{scene.it.id}").status == 404


def test_an_approver_sees_the_binding_of_an_agent_that_they_do_not_reach(scene):
    colleague = scene.world.authority.member(scene.organization)
    tab = signed_in(scene.world, colleague)
    assert tab.get(scene.binding).status == 404
    scene.it.bind(approver_ids=[scene.owner.id, colleague.id])
    assert f"/console{scene.binding}" in tab.get(scene.home).values("a", "href")
    assert send(scene, tab, route_of("grant")).status == 404
    send(scene, tab, route_of("decide"))
    assert scene.it.call().url
    send(scene, tab, route_of("decide"), decision="withdraw")
    assert scene.agent.get(f"integrations/{scene.it.id}/")["binding"]["approval"] == "pending"


@pytest.mark.parametrize("name", ["replace_secret", "delete_credential", "revoke_grant"])
def test_a_colleague_cannot_touch_a_credential(scene, name):
    tab = signed_in(scene.world, scene.world.authority.member(scene.organization))
    page = send(scene, tab, route_of(name))
    assert page.status == 404 and "Bot token" not in page.text


@pytest.mark.parametrize("name", ["publish", "add_credential", "replace_secret", "grant", "decide"])
def test_a_form_is_refused_if_the_origin_moved_after_it_was_shown(scene, name):
    terms = scene.it.terms()
    scene.it.publish("https://other.example")
    page = send(scene, signed_in(scene.world, scene.owner), route_of(name), terms=terms)
    assert page.status == 409 and "has changed" in page.text and "new-secret" not in page.html


def test_a_refused_publication_keeps_what_was_chosen(scene):
    tab = signed_in(scene.world, scene.owner)
    page = send(scene, tab, route_of("publish"), base_url="/v2", operation_ids=["listUsers"])
    assert page.status == 400 and "https://" in page.text and "/v2" in page.values("input", "value")
    assert [found["value"] for _, found in page.tags if "checked" in found] == ["listUsers"]


def test_the_size_limit_of_an_upload_is_the_stated_one(scene):
    def upload(size_bytes):
        document = json.dumps(DOCUMENT).encode().ljust(size_bytes)
        return send(scene, tab, route_of("import_document"), document=document)

    tab = signed_in(scene.world, scene.owner)
    assert upload(MAX_DOCUMENT_BYTES).location.endswith("/publish")
    assert "over 2 MB" in upload(MAX_DOCUMENT_BYTES + 1).text
    assert upload(2 * MAX_DOCUMENT_BYTES).status == 413


def test_a_webhook_meets_the_address_guard_and_may_have_a_header(scene):
    tab = signed_in(scene.world, scene.owner)
    assert "Use an https URL" in send(scene, tab, route_of("connect"), url="http://a.example").text
    page = send(scene, tab, route_of("connect"), auth_value="Bearer hush")
    assert "hush" not in page.html and "secret-path" not in page.html
    scene.world.run(MINUTE)
    assert scene.world.triggers[0].headers["Authorization"] == "Bearer hush"


def test_an_agents_page_shows_the_readiness_that_a_key_reads(scene):
    page = signed_in(scene.world, scene.owner).get(f"/agents/{scene.agent.id}")
    checks = scene.agent.get("readiness/")["checks"]
    assert re.findall("(ok|warning|blocked): ", page.text) == [it["status"] for it in checks]
    assert "is not approved" in page.text and not re.search("POST|PUT|PATCH", page.text)
    assert f"/console{scene.binding}" in page.html


def test_a_step_is_offered_only_to_those_who_can_take_it(world, acme):
    it = usable_integration(world.engine, acme.agent.id)
    it.bind(approver_ids=[acme.manager.id])
    viewer, colleague = (
        signed_in(world, world.authority.member(acme.organization, [acme.team], role))
        for role in ("viewer", "manager")
    )
    tabs = signed_in(world, acme.manager), colleague, viewer, signed_in(world)
    path = f"/agents/{acme.agent.id}"
    assert [tab.get(path).text.count("Take this step") for tab in tabs] == [1, 0, 0, 0]
    it.revoke_grant()
    assert [tab.get(path).text.count("Take this step") for tab in tabs] == [2, 1, 0, 0]
    assert "Approvers: grace" in viewer.get(f"{path}/integrations").text


def test_an_approval_that_a_credential_would_void_is_not_taken(scene):
    scene.it.bind(credential_id=None)
    tab = signed_in(scene.world, scene.owner)
    assert "approve" not in tab.get(scene.binding).values("button", "value")
    assert "needs a credential first" in send(scene, tab, route_of("decide")).text
    send(scene, tab, route_of("choose_credential"), credential_id=scene.it.credential_id)
    send(scene, tab, route_of("decide"))
    assert scene.it.call().url


def test_a_second_grant_leaves_a_working_binding_alone(scene):
    scene.it.approve()
    send(scene, signed_in(scene.world, scene.owner), route_of("grant"))
    assert scene.it.call().headers == {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize("name", ["enable", "disable", "choose_credential"])
def test_an_approver_cannot_change_the_binding_of_an_agent_beyond_their_reach(scene, name):
    colleague = scene.world.authority.member(scene.organization)
    scene.it.bind(approver_ids=[scene.owner.id, colleague.id])
    assert send(scene, signed_in(scene.world, colleague), route_of(name)).status == 404


def test_a_credential_in_use_is_deleted_only_when_that_is_confirmed(scene):
    tab = signed_in(scene.world, scene.owner)
    page = send(scene, tab, route_of("delete_credential"), confirmed="")
    assert page.status == 400 and "the watches of <b>Bot will fail" in page.text
    assert send(scene, tab, route_of("delete_credential")).status == 303


@pytest.mark.parametrize(
    "status",
    [
        {"operationId": "renamed"},
        {
            "operationId": "getStatus",
            "parameters": [{"name": "q", "in": "query", "required": True}],
        },
    ],
)
def test_publishing_asks_before_it_breaks_a_watch(scene, status):
    scene.agent.schedule(watch={"integration_id": scene.it.id, "operation_id": "getStatus"})
    tab = signed_in(scene.world, scene.owner)
    assert "Watched by 1 schedule" in send(scene, tab, route_of("show_publish")).text
    scene.it.upload(DOCUMENT | {"paths": {"/status": {"get": status}}})
    warning = "Break the watch of 1 schedule on getStatus"
    assert warning in send(scene, tab, route_of("show_publish")).text
    form = {"revision": "3", "operation_ids": [status["operationId"]]}
    refused = send(scene, tab, route_of("publish"), **form)
    assert refused.status == 400 and warning in refused.text
    assert send(scene, tab, route_of("publish"), **form, given_up_ids=["getStatus"]).status == 303


def test_a_credential_comes_before_the_approval_even_if_one_operation_needs_none(scene):
    public = {"/status": {"get": {"operationId": "getStatus", "security": []}}}
    scene.it.upload(DOCUMENT | {"paths": DOCUMENT["paths"] | public})
    scene.it.publish()
    scene.it.bind(credential_id=None)
    page = signed_in(scene.world, scene.owner).get(scene.binding)
    assert "Next: choose or enter a credential" in page.text
    # Whoever wants only the public operation may still approve.
    assert "approve" in page.values("button", "value")
