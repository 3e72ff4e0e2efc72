import pytest
from playwright.sync_api import expect

from tests.browser.site import serving
from tests.browser.test_pages import faults
from tests.support.owners import declare
from tests.support.world import DAY

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("prefix", ["", "/cron"])
def test_a_link_leads_back_to_the_page_that_asked_for_a_sign_in(world, page, violations, prefix):
    agent = world.api.agent(name="Renewals")
    with serving(world, prefix) as site:
        page.goto(f"{site.url}/agents/{agent.id}")
        expect(page).to_have_url(f"{site.url}/sign-in")
        assert violations(page) == []

        site.sign_in(page, world.member)
        expect(page.get_by_role("heading", level=1)).to_contain_text("Renewals")
        expect(page.locator("body")).to_have_css("margin", "0px")

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("status")).to_have_text("You are signed out.")
        page.goto(f"{site.url}/agents/{agent.id}")
        expect(page).to_have_url(f"{site.url}/sign-in")


def test_a_second_tab_signs_out_whoever_is_signed_in_now(site, page):
    site.sign_in(page)
    site.sign_in(page.context.new_page(), site.world.member)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You are signed out.")


def test_a_form_waits_for_a_new_sign_in_and_is_accessible(site, page, violations):
    declare(site.world, "hook")
    site.sign_in(page)
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Name").fill("news")
    page.get_by_label("Schedule").fill("daily at 9")
    site.world.clock.advance(DAY)
    page.get_by_role("button", name="Create the job").click()
    expect(page.get_by_role("status")).to_contain_text("That was not done")

    site.sign_in(page)
    page.get_by_role("button", name="Create the job").click()
    expect(page.get_by_role("alert")).to_have_text("Target is required.")
    assert faults(page, violations) == []
    page.get_by_label("Target", exact=True).select_option("hook")
    page.get_by_role("button", name="Create the job").click()
    for link in "Delete", "Targets":
        page.get_by_role("link", name=link).click()
        page.wait_for_url(f"**/{link.lower()}")
        assert faults(page, violations) == []
