"""CSRF, the Content-Security-Policy, escaping and bad input."""

import re

import pytest

from agentcron.core.ports.store import StoreUnavailable
from agentcron.entrypoints.console import app
from agentcron.entrypoints.console.catalog import ROUTES
from agentcron.entrypoints.console.pages import Page, Route
from agentcron.entrypoints.console.routing import Router
from agentcron.entrypoints.web import create_app
from tests.support.console import Tab, link_path, login_link, signed_in
from tests.support.world import MINUTE, PUBLIC_URL, reply

MARKUP = "\"'><blink onclick=x>{{7*7}}&amp;"


def test_every_write_needs_its_own_sessions_token(world):
    tab, other_token = signed_in(world, world.member), signed_in(world).csrf_token()
    paths = ["/sign-in", "/sign-out", *(route.path for route in ROUTES if route.method == "POST")]
    for path in paths:
        for wrong in "", other_token, "é":
            page = tab.post(re.sub(r"{.*?}", "x", path), {"csrf": wrong})
            assert (page.status, "out of date" in page.text) == (403, True), path


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        (PUBLIC_URL, "paused"),
        ("http://falconframework.org", "paused"),  # The Host that the test client sends.
        ("https://other.example", "active"),
        (f"{PUBLIC_URL}:8443", "active"),
        ("null", "active"),
    ],
)
def test_a_write_comes_only_from_the_consoles_own_origin(world, origin, status):
    job = world.job()
    signed_in(world).post(f"/jobs/{job.id}/pause", headers={"Origin": origin})
    assert job.read("status") == (status,)


def test_a_get_changes_nothing(world):
    job = world.job()
    page = signed_in(world).get(f"/jobs/{job.id}/pause", follow=False)
    assert (page.location, job.read("status")) == (f"/console/jobs/{job.id}", ("active",))


def test_the_links_of_a_refused_form_build_on_its_page(world):
    job, tab = world.job(), signed_in(world)
    world.run(20 * MINUTE)
    page = tab.post(f"/jobs/{job.id}/run", {"csrf": "stale"})
    assert "Earlier runs" in page.text and f"/console/jobs/{job.id}?cursor=" in page.html


def test_every_form_has_a_page_to_come_back_to():
    router = Router(ROUTES)
    for route in ROUTES:
        page_path = router.find(re.sub(r"{.*?}", "x", route.path)).page_path
        assert page_path != "/" or route.path == "/", route.path


def test_a_form_that_needs_a_fresher_sign_in_waits_for_one(world):
    member = world.authority.member(world.authority.organization())
    tab = signed_in(world, member)
    world.clock.advance(11 * MINUTE)
    page = tab.post("/integrations/new", {"name": "Acme"}, files={"document": b"{}"})
    assert "That was not done" in page.text
    page = tab.post("/sign-in", {"token": login_link(world.engine, member)})
    assert "Import an API" in page.text and "Acme" in page.values("input", "value")


def test_a_large_upload_is_refused_on_its_page(world):
    tab = signed_in(world, world.authority.member(world.authority.organization()))
    page = tab.post("/integrations/new", {"name": "Acme"}, files={"document": b" " * 2_400_000})
    assert (page.status, "at most 2 MB" in page.text) == (413, True)
    assert "Acme" in page.values("input", "value")


def test_every_kind_of_response_has_the_policy(world, monkeypatch):
    tab = signed_in(world)
    answers = [
        Tab(world).get("/", follow=False),
        Tab(world).get("/sign-in"),
        Tab(world).get("/static/console.css"),
        Tab(world).get("/static/icon.svg"),
        tab.get("/"),
        tab.get("/jobs", status="x"),
        tab.post("/sign-out", {"csrf": ""}),
        tab.get("/static/../app.py"),
        tab.request("OPTIONS", "/"),
        tab.post("/sign-in", {"token": "x" * 70_000}),
    ]
    for error in RuntimeError("a private detail"), StoreUnavailable():

        def fail(keys, error=error):
            raise error

        monkeypatch.setattr(world.store, "get", fail)
        answers.append(tab.get("/"))
    expected = [303, 200, 200, 200, 200, 400, 403, 404, 405, 413, 500, 503]
    assert [answer.status for answer in answers] == expected
    for answer in answers:
        policy = answer.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert not re.search("unsafe|script|[*]", policy)
        assert "a private detail" not in answer.html


def test_what_users_wrote_stays_text(world):
    member = world.authority.member(name=MARKUP)
    agent = world.api_for(member).live_agent(name=MARKUP, charter=MARKUP)
    agent.schedule(name=MARKUP, instruction=MARKUP)
    job = world.job(name=MARKUP, payload={"key": MARKUP[1:]}, steerable=True)
    world.on_trigger = lambda _: reply(body={"cronjob": {"note": MARKUP}})
    world.run(MINUTE)
    world.on_trigger = lambda _: reply(400, MARKUP.encode())
    world.run(MINUTE)
    tab = signed_in(world)
    agent_page = tab.get(f"/agents/{agent.id}")
    schedule_path = re.findall(r'/console(/jobs/\w+)"', agent_page.html)[-1]
    for page, times in [
        (tab.get("/"), 6),
        (tab.get("/jobs"), 1),
        (tab.get("/agents"), 2),
        (agent_page, 7),
        (tab.get(schedule_path), 4),
        (tab.get(f"/jobs/{job.id}"), 4),
        (tab.get(f"/jobs/{job.id}/runs/{job.runs()[-1]['run_id']}"), 2),
        (tab.get("/jobs", q=MARKUP, cursor=MARKUP), 0),
        (tab.get("/preview", expression=MARKUP, timezone=MARKUP), 0),
        (Tab(world).get(link_path(login_link(world.engine, member))), 1),
    ]:
        assert page.text.count(MARKUP[1:]) >= times, page.text
        assert not {"blink", "script", "style"} & {name for name, _ in page.tags}
        assert not [a for _, found in page.tags for a in found if a.startswith(("on", "style"))]
        addresses = [found.get(a) for _, found in page.tags for a in ("href", "src", "action")]
        assert all(url.startswith(("/console/", "#")) for url in filter(None, addresses))
        assert "secret-path" not in page.html


@pytest.mark.parametrize("value", ["%00", "%ff", "%ed%a0%80", "~", "%f4%8f%bf%bf", "9" * 3000, "%"])
def test_odd_input_is_never_a_fault(world, acme, value):
    tab = signed_in(world)
    paths = [f"/jobs/{value}", f"/agents/{value}", f"{acme.path}/runs/{value}"]
    paths += [
        f"{path}?{name}={value}&{more}"
        for path in ("/jobs", "/agents", acme.path, "/preview", "/sign-in")
        for name in ("q", "status", "cursor", "expression", "timezone", "dialect", "token")
        for more in ("expression=@daily", "failing=1")
    ]
    assert {tab.get(path).status for path in paths} <= {200, 400, 404}


@pytest.fixture
def uploads(world, monkeypatch):
    """What reaches a route that takes a file from a member who has just signed in."""
    received = []

    def upload(tx, visit):
        received.append((visit.form.file("document"), visit.form.texts("tag")))
        return Page("sign_in.html")

    route = Route("POST", "/upload", upload, fresh=True, limit_bytes=1024)
    monkeypatch.setattr(app, "ROUTES", [route])
    world.client.app = create_app(world.engine)
    return received


def test_an_upload_arrives_whole_or_is_refused(world, uploads):
    tab = signed_in(world, world.member)
    tab.post("/upload", {"tag": ["é ", "b"]}, files={"document": b"\xff\r\n\0"})
    assert "at most 1 KB" in tab.post("/upload", files={"document": b"x" * 1024}).text
    for kind in "multipart/form-data", "multipart/form-data; boundary=other":
        assert tab.post("/upload", files={}, headers={"Content-Type": kind}).status == 400
    assert uploads == [(b"\xff\r\n\0", ["é", "b"])]


def test_a_guarded_page_needs_a_member_who_has_just_signed_in(world, uploads):
    stale = signed_in(world, world.member)
    world.clock.advance(10 * MINUTE + 1)
    for tab in stale, signed_in(world), signed_in(world, token=world.job().token):
        assert "within the last 10 minutes" in tab.post("/upload").text
    assert uploads == []
