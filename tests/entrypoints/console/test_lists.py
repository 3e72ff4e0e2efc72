import re

import pytest

from agentcron.core.listing import lists
from tests.support.console import signed_in
from tests.support.world import DAY, MINUTE, reply


def listed(tab, path, **query):
    """The names on every page, following the links."""
    names, page = [], tab.get(path, **query)
    while True:
        assert page.status == 200
        names += re.findall(r'<td><a href="[^"]+">(.*?)</a>', page.html)
        onward = [found["href"] for _, found in page.tags if found.get("rel") == "next"]
        if not onward:
            return names
        page = tab.get(onward[0].removeprefix("/console"))


def indexed(world):
    return [row.key for row in world.store.dump() if row.key[0].startswith("index")]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    monkeypatch.setattr(lists, "MOST_FAILURES_SEARCHED", 3)


def test_jobs_come_newest_first_and_are_found_by_a_prefix(world):
    names = [
        "Digest",
        "digest",
        "DIG  deep",
        "Cafe\u0301",
        "Straße",
        "job_0 by name",
        "\ufdfa" * 200,
    ]
    jobs = []
    for name in [*names, None]:
        world.clock.advance(1)
        jobs.append(world.job(name=name))
    world.api.agent(name="Digest agent")
    tab = signed_in(world)
    assert listed(tab, "/jobs") == [jobs[-1].id, *reversed(names)]
    for typed, found in {
        " dIg": ["DIG  deep", "Digest", "digest"],
        "dig d": ["DIG  deep"],
        "CAFÉ": ["Cafe\u0301"],
        "strass": ["Straße"],
        "gest": [],
        "j": ["job_0 by name"],
        names[-1]: [names[-1]],
        jobs[0].id.lower(): ["Digest"],
        "JOB_0": [*names, jobs[-1].id],
    }.items():
        assert listed(tab, "/jobs", q=typed) == found


def test_job_filters_follow_every_change(world):
    world.on_trigger = lambda request: reply(400 if "bad" in request.url else 200)
    good = world.job(name="a good")
    bad = world.job(name="a bad", webhook_url="https://bad.example/")
    world.job(name="once", schedule={"delay_sec": 5})
    world.on_challenge = lambda _: reply()
    world.pending_job(name="pending")
    world.run(MINUTE)
    tab = signed_in(world)
    assert listed(tab, "/jobs", failing=1) == ["a bad"]
    assert listed(tab, "/jobs", status="completed") == ["once"]
    assert listed(tab, "/jobs", status="pending_verification") == ["pending"]

    bad.call("POST", "/pause")
    assert listed(tab, "/jobs", q="a", status="active") == ["a good"]
    assert listed(tab, "/jobs", q="a", status="paused", failing=1) == ["a bad"]
    assert listed(tab, "/jobs", status="active", failing=1) == []
    bad.call("POST", "/resume")
    assert listed(tab, "/jobs", status="active", failing=1) == ["a bad"]
    world.on_trigger = lambda _: reply()
    world.run(MINUTE)
    assert listed(tab, "/jobs", failing=1) == []

    renamed = good.call("PATCH", "/settings", {"name": "renamed"})
    assert renamed.status_code == 200, renamed.json
    assert listed(tab, "/jobs", q="a") == ["a bad"]
    good.call("DELETE")
    assert listed(tab, "/jobs", q="ren") == []
    assert listed(tab, "/jobs", q="ren", status="deleted") == ["renamed"]


def test_agents_are_listed_by_name_across_workspaces(world, acme):
    personal = world.api_for(acme.manager)
    beta, gamma = personal.agent(name="beta", is_active=False), acme.api.agent(name="Gamma")
    acme.api.agent(name="Alpha").post("halt/")
    world.api.agent(name="Another member")
    tab = signed_in(world, acme.manager)
    assert listed(tab, "/agents") == ["Alpha", "beta", "Gamma", "Triage"]
    assert listed(tab, "/agents", status="halted") == ["Alpha"]
    assert listed(tab, "/agents", q="AL") == ["Alpha"]
    assert listed(tab, "/agents", q=gamma.id[:8].upper()) == ["Gamma"]

    beta.post("activate/")
    beta.call("PATCH", body={"name": "Zeta"})
    gamma.call("DELETE")
    assert listed(tab, "/agents", status="active") == ["Triage", "Zeta"]
    assert listed(signed_in(world), "/agents", q="a", status="active") == ["Another member"]


def test_an_agent_that_moves_changes_lists(world, acme):
    colleague = signed_in(world, world.authority.member(acme.organization, [acme.team]))
    acme.api.agent(name="Drafts", is_active=False).move("team", acme.team)
    assert listed(colleague, "/agents") == ["Drafts", "Triage"]
    assert listed(signed_in(world, acme.manager), "/agents") == ["Drafts", "Triage"]


def test_failing_agents_are_listed_once_each_until_they_recover(world, acme):
    names = [f"Agent {number}" for number in range(5)]
    for name in names:
        agent = world.api.live_agent(name=name)
        agent.schedule("one"), agent.schedule("two")
    world.api.live_agent(name="Agent at rest")
    world.on_trigger = lambda _: reply(400)
    world.run(MINUTE)
    tab = signed_in(world, world.member)
    assert sorted(listed(tab, "/agents", failing=1)) == names
    for name in names:
        assert listed(tab, "/agents", failing=1, q=name) == [name]
    assert listed(tab, "/agents", failing=1, status="halted") == []
    assert len(listed(signed_in(world), "/agents", failing=1)) == 6

    world.on_trigger = lambda _: reply()
    world.run(MINUTE)
    assert listed(signed_in(world), "/agents", failing=1) == []


@pytest.mark.parametrize("status", [200, 400])
def test_a_run_that_changes_nothing_indexed_writes_nothing_there(world, acme, status):
    world.job(name="Digest")
    world.on_trigger = lambda _: reply(status)
    world.run(MINUTE)
    before = {row for row in world.store.dump() if row.key[0].startswith("index")}
    world.run(3 * MINUTE)
    assert len(world.triggers) == 8
    assert before and before <= set(world.store.dump())
    assert len(indexed(world)) == len(before)


def test_the_index_goes_with_what_it_indexes(world, acme):
    world.on_trigger = lambda _: reply(400)
    job = world.job(name="Digest")
    world.on_challenge = lambda _: reply()
    world.pending_job(name="Never verified")
    world.run(MINUTE)
    job.call("DELETE"), acme.agent.call("DELETE")
    assert indexed(world)
    world.run(31 * DAY)
    assert indexed(world) == []


def test_a_finished_failure_is_shown_for_a_week(world):
    world.on_trigger = lambda _: reply(400)
    world.job(name="Reminder", schedule={"delay_sec": 5})
    world.api.agent(name="Unconnected")
    world.run(6 * DAY)
    text = signed_in(world).get("/").text
    assert "Reminder" in text and "First check-in" in text
    world.run(3 * DAY)
    text = signed_in(world).get("/").text
    assert "Reminder" not in text and "First check-in" not in text
    assert listed(signed_in(world), "/jobs") == ["Reminder"]
