import pytest
from playwright.sync_api import expect

from tests.browser.test_pages import faults
from tests.support.night import Night
from tests.support.owners import HOURLY
from tests.support.world import HOUR, MINUTE, SECOND, reply

pytestmark = pytest.mark.integration


@pytest.fixture
def world(tmp_path):
    world = Night(tmp_path)
    watch = {"url": "https://news.example/", "select": "h1"}
    world.owned("Billing", HOURLY, labels={"team": "money"})
    world.owned("Release notes", HOURLY, "claude", prompt="Read", watch=watch, then="chat")
    world.run(HOUR)
    world.headline = "Version 2"
    world.run(HOUR + MINUTE)
    return world


def test_the_pages_of_runs_and_spend_are_accessible(site, page, violations):
    site.sign_in(page)
    for name in "Spend", "Runs", "Send failed runs again", "Cancel", "Release notes":
        page.get_by_role("link", name=name).first.click()
        page.wait_for_load_state()
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert faults(page, violations) == [], name


def test_runs_are_filtered_sent_again_and_stopped_with_no_script(site, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        site.sign_in(page, site.world.member)
        page.get_by_role("link", name="Runs").click()
        page.get_by_label("Label").fill("team=money")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="2 runs")).to_be_visible()

        site.world.answers["10.1.2.3"] = reply(503)
        page.get_by_role("link", name="Send failed runs again").click()
        page.get_by_role("button", name="Send 2 runs again").click()
        expect(page.get_by_role("status")).to_contain_text("Sending 2 runs again")
        site.world.run(SECOND)

        page.get_by_role("link", name="Billing").first.click()
        page.get_by_role("button", name="Stop this run").click()
        expect(page.get_by_text("Someone stopped it")).to_be_visible()
