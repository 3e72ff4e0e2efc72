import threading

import pytest
from playwright.sync_api import expect

from tests.support.console import login_link
from tests.support.world import WEBHOOK_URL

pytestmark = pytest.mark.integration


@pytest.fixture
def click_twice(world, page):
    """The line is slow: the first request is served, but its answer never reaches the browser."""
    app, posts = world.client.app, []
    served, repeated = threading.Event(), threading.Event()

    def slow_line(environ, start_response):
        body = app(environ, start_response)
        if environ["REQUEST_METHOD"] == "POST":
            posts.append(environ["PATH_INFO"])
            if served.is_set():
                repeated.set()
            else:
                served.set()
                repeated.wait(20)
        return body

    def click(name):
        for reset in served, repeated, posts:
            reset.clear()
        box = page.get_by_role("button", name=name, exact=True).bounding_box()
        with page.expect_event("load"):
            page.mouse.click(box["x"] + 5, box["y"] + 5)
            assert served.wait(20)
            page.mouse.click(box["x"] + 5, box["y"] + 5)
        assert len(posts) == 2

    world.client.app = slow_line
    yield click
    world.client.app = app


@pytest.fixture
def agent(world):
    return world.api.agent()


def test_the_second_answer_has_the_sign_in_and_the_secret(world, agent, site, page, click_twice):
    page.goto(f"{site.url}/agents/{agent.id}/webhook")
    page.goto(login_link(world.engine, world.member))
    click_twice("Sign in")
    page.get_by_label("URL").fill(WEBHOOK_URL)
    click_twice("Connect")
    expect(page.locator("pre")).to_contain_text("acs_")
    click_twice("Sign out")
    expect(page.get_by_role("status")).to_have_text("You are signed out.")
