"""A double click: the form acts once, and the second answer is as good as the first."""

import copy
import re

import pytest

from agentcron.entrypoints.console import job_editing
from agentcron.entrypoints.console.catalog import ROUTES
from agentcron.entrypoints.console.submissions import ANSWER_KEPT_SEC
from tests.entrypoints.console.test_integrations import route_of, scene, send  # noqa: F401
from tests.entrypoints.console.test_job_form import filled
from tests.entrypoints.console.test_signing_in import is_signed_in
from tests.support.console import Tab, login_link, signed_in
from tests.support.owners import Owner, declare
from tests.support.world import MINUTE, SECOND, WEBHOOK_URL, reply

FORMS = [route for route in ROUTES if route.method == "POST"]


def stored(world):
    return sorted(map(repr, world.store.dump()))


def in_turn(world, submit):
    """Both answers, and what was stored once the first had been given."""
    first, after_first = submit(), stored(world)
    return first, submit(), after_first


def racing(world, submit):
    """The second request has done its work, and is about to commit when the first does."""
    overtaking = []

    def commit_late(changes):
        del world.store.commit
        overtaking.extend([submit(), stored(world)])
        return world.store.commit(changes)

    world.store.commit = commit_late
    second = submit()
    first, after_first = overtaking
    return first, second, after_first


def seen(answer):
    cookies = {name: cookie.value for name, cookie in answer.cookies.items()}
    return answer.status, answer.location, answer.html, cookies


def twin_of(tab):
    """The same browser, before an answer has changed its cookies."""
    twin = copy.copy(tab)
    twin.cookies = dict(tab.cookies)
    return twin


@pytest.mark.parametrize("twice", [in_turn, racing])
@pytest.mark.parametrize("route", FORMS, ids=lambda route: route.handle.__name__)
def test_every_form_acts_once_and_answers_alike(scene, route, twice):  # noqa: F811
    world, job = scene.world, scene.world.job()
    if route == route_of("resend_challenge"):
        scene.agent.call("PUT", "webhook/", {"url": WEBHOOK_URL})
        world.clock.advance(2 * MINUTE)
    tab = signed_in(world) if "{job_id}" in route.path else signed_in(world, scene.owner)
    if route.path.endswith("/resume"):
        tab.post(f"/jobs/{job.id}/pause")
    if "{run_id}" in route.path:
        world.on_trigger = lambda _: reply(503 if route.path.endswith("/stop") else 400)
        world.run(MINUTE)
        route = route._replace(path=route.path.replace("{run_id}", job.runs()[0]["run_id"]))
    typed = {}
    if route in job_editing.pages.routes:
        declare(world, "hook", scene.owner.id)
        Owner(world, world.authority.api_key(scene.owner)).adopt(job.token)
        typed = {"when": "daily at 9", "target": "hook"}
        typed |= filled(tab.get(f"/jobs/{job.id}/edit")) if "edit" in route.path else {}
    route = route._replace(path=route.path.replace("{job_id}", job.id))
    form = {**typed, "csrf": tab.csrf_token(), "terms": scene.it.terms()}

    first, second, after_first = twice(world, lambda: send(scene, tab, route, **form))
    assert first.status in (200, 303) and first.location != "/console/sign-in", first.text
    assert seen(second) == seen(first)
    assert stored(world) == after_first


def test_a_button_acts_again_on_a_fresh_page(world):
    job, tab = world.job(), signed_in(world)
    for runs in 1, 2:
        form = {"csrf": tab.csrf_token()}
        for _ in range(2):
            assert "A run has started" in tab.post(f"/jobs/{job.id}/run", form).text
            world.run(SECOND)
        assert len(world.triggers) == runs


def test_another_button_or_other_values_on_the_same_page_are_no_repeat(scene):  # noqa: F811
    tab = signed_in(scene.world, scene.owner)
    csrf = tab.csrf_token()
    for name in "Staging", "Production":
        send(scene, tab, route_of("add_credential"), csrf=csrf, name=name)
        assert name in tab.get(f"{scene.home}/credentials").text
    for button, is_active in ("activate", True), ("deactivate", False):
        tab.post(f"/agents/{scene.agent.id}/{button}", {"csrf": csrf})
        assert scene.agent.get("")["is_active"] is is_active


def test_a_secret_is_repeated_to_its_own_browser_and_not_for_long(scene):  # noqa: F811
    world, tab = scene.world, signed_in(scene.world, scene.owner)
    csrf = tab.csrf_token()

    def secrets_shown(tab):
        return re.findall(r"acs_\w+", send(scene, tab, route_of("connect"), csrf=csrf).html)

    world.clock.advance(10 * MINUTE)
    [secret] = secrets_shown(tab)
    assert secret not in repr(list(world.store.dump()))
    assert secrets_shown(signed_in(world, scene.owner)) == []
    world.clock.advance(SECOND)  # The sign-in is no longer fresh.
    assert secrets_shown(tab) == [secret]
    world.clock.advance(ANSWER_KEPT_SEC * SECOND)
    assert secrets_shown(tab) == []


@pytest.mark.parametrize("twice", [in_turn, racing])
def test_a_link_signs_in_though_the_first_answer_is_dropped(world, twice):
    tab = Tab(world)
    tab.get("/agents")
    form = {"csrf": tab.csrf_token(), "token": login_link(world.engine)}
    first, second, after_first = twice(
        world, lambda: twin_of(tab).post("/sign-in", form, follow=False)
    )
    assert (seen(second), stored(world)) == (seen(first), after_first)
    tab.cookies["agentcron_session"] = second.cookies["agentcron_session"].value
    assert second.location == "/console/agents" and is_signed_in(tab)


def test_a_sign_in_repeats_with_the_new_cookie_but_for_no_other_browser(world):
    tab, other = Tab(world), Tab(world)
    tab.get("/agents")
    form = {"csrf": tab.csrf_token(), "token": login_link(world.engine)}
    for _ in range(2):
        assert tab.post("/sign-in", form, follow=False).location == "/console/agents"
    assert other.post("/sign-in", form).status == 403
    assert is_signed_in(tab) and not is_signed_in(other)


def test_signing_out_twice_is_no_error(world):
    tab = signed_in(world)
    form = {"csrf": tab.csrf_token()}
    for browser in twin_of(tab), tab, tab:
        assert "You are signed out" in browser.post("/sign-out", form).text
