import re

import pytest
from playwright.sync_api import expect

from tests.browser.showcase import Showcase, take_picture
from tests.browser.site import DESKTOP, PHONE, serving
from tests.support.console import login_link

pytestmark = pytest.mark.integration

_OVERFLOWS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"


def faults(page, violations):
    """In light on a desktop, and in dark on a phone."""
    found = []
    for size, scheme in (DESKTOP, "light"), (PHONE, "dark"):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        found += violations(page) + ["it scrolls sideways"] * page.evaluate(_OVERFLOWS)
    return found


def test_empty_pages_are_accessible(site, page, violations):
    page.goto(login_link(site.world.engine))
    assert faults(page, violations) == []
    site.sign_in(page)
    for path in "/", "/jobs", "/agents", "/preview", "/preview?expression=x", "/nothing":
        page.goto(site.url + path)
        assert faults(page, violations) == [], path


def test_full_pages_are_accessible_and_load_nothing_from_elsewhere(page, violations):
    world, requested = Showcase(), []
    job, long_named = world.jobs["warehouse"], world.job(name="W" * 200, payload={"a": "b" * 500})
    page.on("request", lambda request: requested.append(request.url))
    with serving(world, "/cron") as site:
        site.sign_in(page)
        for path in [
            "/",
            "/jobs",
            "/agents",
            f"/agents/{world.unconnected.id}",
            f"/jobs/{job.id}",
            f"/jobs/{long_named.id}",
            f"/jobs/{job.id}/runs/{job.runs()[-1]['run_id']}",
            "/preview?expression=30+2+*+*+*&timezone=Europe/Berlin",
        ]:
            assert page.goto(site.url + path).status == 200
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert faults(page, violations) == [], path
    assert [url for url in requested if not url.startswith(site.url)] == []


def test_an_owner_needs_only_a_keyboard_and_no_script(site, browser):
    job = site.world.job(name="Digest")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()

        def tab_to(target):
            expect(target).to_be_visible()
            for _ in range(20):
                page.keyboard.press("Tab")
                if target.and_(page.locator(":focus-visible")).count():
                    return
            pytest.fail(f"Tab never reached {target}")

        page.goto(site.url)
        tab_to(page.get_by_label("management token"))
        page.keyboard.insert_text(job.token)
        page.keyboard.press("Enter")
        for button, notice in ("Pause", "Paused"), ("Resume", "Resumed"), ("Run now", "started"):
            tab_to(page.get_by_role("button", name=button))
            page.keyboard.press("Enter")
            expect(page.get_by_role("status")).to_contain_text(notice)
            page.wait_for_load_state()
    site.world.run()
    assert job.runs("kind", "status") == [("manual", "succeeded")]


def test_a_failure_is_traced_from_a_search_to_the_reply(page):
    with serving(Showcase(), "/cron") as site:
        site.sign_in(page)
        page.get_by_role("link", name="Jobs", exact=True).click()
        page.get_by_label("Name, label, host or id").fill("EXP")
        page.get_by_label("Only failing").check()
        page.get_by_role("button", name="Search").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name="Export to the warehouse").click()
        page.get_by_role("link", name=re.compile("23:15")).click()
        expect(page.get_by_text("The warehouse is being upgraded.")).to_have_count(3)


def test_the_picture_can_be_remade(browser, tmp_path):
    take_picture(browser, tmp_path / "console.png")
    assert 30_000 < (tmp_path / "console.png").stat().st_size < 200_000
