import logging
import re

import pytest

from agentcron.core.console import sessions
from agentcron.entrypoints.console.catalog import ROUTES
from tests.support.console import Tab, link_path, login_link, signed_in
from tests.support.world import DAY, HOUR, MINUTE, PUBLIC_URL, SECOND


def is_signed_in(tab):
    return tab.get("/preview", follow=False).status == 200


def test_every_page_sends_a_stranger_to_sign_in(world):
    for method, path in [*(route[:2] for route in ROUTES), ("GET", ""), ("PUT", "/nothing")]:
        answer = Tab(world).request(method, re.sub(r"{.*?}", "x", path), follow=False)
        assert (answer.status, answer.location) == (303, "/console/sign-in"), path


def test_a_link_survives_being_fetched_and_works_once(world):
    link = login_link(world.engine, world.member)
    assert link.startswith(f"{PUBLIC_URL}/console/sign-in?")
    scanner = Tab(world)
    assert scanner.request("HEAD", link_path(link)).status == 200
    page = scanner.get(link_path(link))
    assert "in as ada" in page.text
    assert not is_signed_in(scanner)

    assert is_signed_in(signed_in(world, token=page.values("input", "value")[-1]))
    for again in scanner.get(link_path(link)), scanner.post("/sign-in", {"token": link}):
        assert (again.status, "has been used" in again.text) == (403, True)
    assert not is_signed_in(scanner)


def test_links_and_sessions_expire_and_are_swept(world):
    in_time, too_late = login_link(world.engine), login_link(world.engine)
    world.clock.advance(15 * MINUTE - 1)
    tab = signed_in(world, token=in_time)
    world.clock.advance(1)
    assert Tab(world).post("/sign-in", {"token": too_late}).status == 403
    world.clock.advance(12 * HOUR - SECOND)
    assert is_signed_in(tab)
    world.clock.advance(SECOND)
    assert not is_signed_in(tab)
    world.run(sessions.REMEMBERED_MS + DAY)
    assert not {"login-links", "console-sessions"} & {row.key[0] for row in world.store.dump()}


def test_no_token_is_stored_or_logged(world, caplog):
    caplog.set_level(logging.DEBUG)
    job, link = world.job(), login_link(world.engine)
    Tab(world).get(link_path(link))
    session = signed_in(world, token=job.token).cookies["agentcron_session"]
    kept = repr(list(world.store.dump())) + caplog.text
    assert not [token for token in (link.partition("=")[2], job.token, session) if token in kept]


def test_the_session_cookie_is_new_and_guarded(world):
    tab = Tab(world)
    tab.get("/sign-in")
    before = tab.cookies["agentcron_session"]
    answer = tab.post("/sign-in", {"token": login_link(world.engine)}, follow=False)
    cookie = answer.cookies["agentcron_session"]
    assert (cookie.value != before, answer.location) == (True, "/console/")
    assert (cookie.http_only, cookie.secure) == (True, True)
    assert (cookie.same_site, cookie.path) == ("Lax", "/console")


def test_signing_out_ends_the_session_itself(world):
    tab, copy = signed_in(world), Tab(world)
    copy.cookies = dict(tab.cookies)
    assert is_signed_in(copy)
    assert "You are signed out" in tab.post("/sign-out").text
    assert not is_signed_in(copy)


@pytest.mark.parametrize(
    "pasted", [" {}\n", '"{}"', "Bearer {}", '"management_token": "{}",', "\ufeff{}\u200b"]
)
def test_a_token_can_be_pasted_with_its_surroundings(world, pasted):
    job = world.job(name="Digest")
    assert "Digest" in signed_in(world, token=pasted.format(job.token)).get("/").text


def test_nothing_else_signs_in(world):
    job = world.job()
    for wrong in "", world.api.api_key, job.secret, job.setup_token, job.token[:-1]:
        tab = Tab(world)
        page = tab.post("/sign-in", {"token": wrong})
        assert (page.status, "neither a sign-in link" in page.text) == (403, True)
        assert not is_signed_in(tab)


def test_a_sign_in_returns_to_the_page_but_never_leaves_the_console(world):
    tab = Tab(world)
    tab.get("/jobs", q="a b", status="paused")
    form = {"token": login_link(world.engine)}
    assert tab.post("/sign-in", form, follow=False).location == "/console/jobs?q=a+b&status=paused"

    tab.cookies["agentcron_next"] = "//other.example/%0D%0AX:1"
    form = {"token": login_link(world.engine)}
    location = tab.post("/sign-in", form, follow=False).location
    assert location == "/console/"


def test_a_sign_in_does_not_return_to_someone_elses_page(world):
    first, second = world.job(), world.job(name="Backup")
    tab = Tab(world)
    tab.get(f"/jobs/{first.id}")
    page = tab.post("/sign-in", {"token": second.token})
    assert (page.status, "Backup" in page.text) == (200, True)


def test_a_button_that_was_pressed_after_a_sign_out_says_so(world):
    job, tab = world.job(name="Digest"), signed_in(world)
    form = {"csrf": tab.csrf_token()}
    tab.post("/sign-out")
    assert "That was not done" in tab.post(f"/jobs/{job.id}/pause", form).text
    page = tab.post("/sign-in", {"token": login_link(world.engine)})
    assert "was not done" in page.text and "Digest Active" in page.text


def test_a_link_spent_during_a_sign_out_leaves_no_session(world):
    link, tabs = login_link(world.engine), []

    def sign_out_and_be_overtaken(tx):
        sessions.sign_out_everywhere(tx, None)
        if not tabs:
            tabs.append(signed_in(world, token=link))

    world.engine.transact(sign_out_and_be_overtaken)
    assert not is_signed_in(tabs[0])


def test_a_form_on_another_site_cannot_replace_the_session_cookie(world):
    # Such a form comes with no cookie, and yet the browser keeps any that its answer sets.
    for path in "/sign-in", "/sign-out", "/jobs/x/pause":
        answer = Tab(world).request("POST", path, "", {"Origin": "https://other.example"}, False)
        assert "agentcron_session" not in answer.cookies


def test_a_guessed_address_is_not_returned_to(world):
    tab = Tab(world)
    tab.get("/login")
    assert "Fires next" in tab.post("/sign-in", {"token": login_link(world.engine)}).text
