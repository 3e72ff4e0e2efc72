import pytest
from playwright.sync_api import expect

from tests.browser.site import serving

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
