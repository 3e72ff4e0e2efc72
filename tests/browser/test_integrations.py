"""A key and a person take turns, from an OpenAPI document to a call."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from agentcron.core.agents.agent_repository import find_agent
from agentcron.core.integrations.calls import prepare_call
from tests.browser.site import PHONE
from tests.support.agents import FRESH
from tests.support.integrations import IntegrationHandle
from tests.support.world import WEBHOOK_URL

pytestmark = pytest.mark.integration

DOCUMENT = Path(__file__).parents[1] / "core/integrations/tracker.yaml"


@pytest.fixture
def press(page, violations):
    """Checks the page, on a phone, before it presses a button or follows a link."""
    page.set_viewport_size(PHONE)

    def check_and_press(name, role="button"):
        page.wait_for_load_state()
        assert violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.get_by_role(role, name=name, exact=True).first.click()

    return check_and_press


def test_from_a_document_to_an_approved_binding(world, site, page, press):
    organization = world.authority.organization()
    owner, approver = (world.authority.member(organization, name=name) for name in ("dev", "lead"))
    agent = world.api_for(owner, organization).agent(name="Triage")

    site.sign_in(page, owner)
    page.get_by_role("link", name="Integrations").click()
    press("Import an API", "link")
    page.get_by_label("OpenAPI 3 document").set_input_files(DOCUMENT)
    press("Import")
    page.get_by_label("getIssue").check()
    press("Publish")
    expect(page.get_by_role("alert")).to_contain_text("https://")
    page.get_by_label("Base URL").fill("https://tracker.example/api/v2/")
    press("Publish")
    expect(page.get_by_role("heading", level=1)).to_have_text("Café tracker Published")

    [listed] = agent.get("integrations/?kind=openapi")["results"]
    path = f"integrations/{listed['id']}/"

    def follow_handoff():
        page.goto(agent.get(f"{path}setup/")["action_required"]["action"]["url"])

    def patch(**fields):
        assert (
            agent.call("PATCH", path, fields, key=FRESH, etag=agent.etag(path)).status_code == 200
        )

    follow_handoff()
    page.get_by_label("Name", exact=True).fill("Read-only key")
    page.get_by_label("Secret").fill("k-123")
    press("Save and grant")
    expect(page.get_by_role("status")).to_have_text("The credential is granted.")
    press("Revoke or replace", "link")
    press("Revoke")
    page.goto(f"{site.url}/agents/{agent.id}")
    page.get_by_role("main").get_by_role("link", name="Integrations").click()
    press("Café tracker", "link")
    press("Grant Read-only key")
    expect(page.get_by_role("status")).to_have_text("The credential is granted.")
    [credential] = agent.get(path)["credentials"]
    patch(enabled=True, credential_id=credential["id"], approver_ids=[approver.id])
    follow_handoff()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    site.sign_in(page, approver)
    follow_handoff()
    press("Approve")
    expect(page.get_by_text("Approved by lead")).to_be_visible()
    call = world.engine.transact(
        lambda tx: prepare_call(
            tx, find_agent(tx, agent.id), listed["id"], "getIssue", {"number": 7, "country": "NO"}
        )
    )
    assert call.url == "https://tracker.example/api/v2/issues/7?country=NO"
    assert call.headers == {"X-Api-Key": "k-123"}

    patch(approver_ids=[])
    follow_handoff()
    press("Consent")
    expect(page.get_by_role("status")).to_have_text("The approvers have changed.")
    assert agent.get(path)["binding"]["approval"] == "not_required"
    press("Café tracker", "link")
    press("Change", "link")
    page.get_by_label("Delete its credentials").check()
    press("Delete")
    expect(page.get_by_role("status")).to_have_text("The integration is deleted.")
    assert agent.call("GET", path).status_code == 404


def test_following_the_page_ends_at_ready(world, site, page, press):
    """With a first credential, and with one that replaces it once it is deleted."""
    organization = world.authority.organization()
    owner = world.authority.member(organization)
    agent = world.api_for(owner, organization).agent(name="Triage")
    it = IntegrationHandle(world.engine, agent.id)
    it.publish()
    it.bind(approver_ids=[owner.id])
    site.sign_in(page, owner)

    def follow(secret, *buttons):
        page.goto(agent.get(f"integrations/{it.id}/setup/")["action_required"]["action"]["url"])
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        page.get_by_label("Name", exact=True).fill("Key")
        page.get_by_label("Secret").fill(secret)
        for button in buttons:
            expect(page.get_by_text("Next:")).to_be_visible()
            press(button)
        expect(page.get_by_role("heading", level=1)).to_have_text("Triage Ready")
        assert it.call().headers == {"Authorization": f"Bearer {secret}"}

    follow("first", "Save and grant", "Enable", "Approve")
    press("Revoke or replace", "link")
    page.get_by_text("Replace or delete").click()
    page.get_by_label("the watches of Triage will fail").check()
    press("Delete the credential")
    expect(page.get_by_role("status")).to_have_text("The credential is deleted.")
    follow("second", "Save and grant", "Approve")


def test_the_handoff_connects_a_webhook(world, site, page, press):
    agent = world.api.agent()
    page.goto(
        agent.get("integrations/webhook/setup/?kind=native")["action_required"]["action"]["url"]
    )
    site.sign_in(page, world.member)
    page.get_by_label("URL").fill(WEBHOOK_URL)
    press("Connect")
    secret = page.locator("pre").inner_text()
    world.run(1000)
    press("Check again", "link")
    expect(page.get_by_text("Verified", exact=True)).to_be_visible()
    assert secret.startswith("acs_") and secret not in page.content()
    assert agent.get("integrations/webhook/setup/?kind=native")["ready"]
