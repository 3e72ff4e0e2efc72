import re

import pytest

from agentcron.core.console import overview
from agentcron.core.listing import lists
from tests.support.console import signed_in
from tests.support.owners import OwnerWorld
from tests.support.world import DAY, MINUTE, reply


def walk(tab, page, rel):
    """The pages from this one on, following the links."""
    while True:
        assert page.status == 200
        yield page
        onward = [found["href"] for _, found in page.tags if found.get("rel") == rel]
        if not onward:
            return
        page = tab.get(onward[0].removeprefix("/console"))


def listed(tab, path, **query):
    """The names on every page. Going back from the last page must give the same."""

    def names(pages):
        return [
            it for page in pages for it in re.findall(r'<td><a href="[^"]+">(.*?)</a>', page.html)
        ]

    pages = list(walk(tab, tab.get(path, **query), "next"))
    assert names(reversed(list(walk(tab, pages[-1], "prev")))) == names(pages)
    return names(pages)


def indexed(world):
    return [row.key for row in world.store.dump() if row.key[0].startswith("index")]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    monkeypatch.setattr(lists, "MOST_SEARCHED", 3)


def test_jobs_come_newest_first_and_are_found_by_the_start_of_a_word(world):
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
        "dig de": ["DIG  deep"],
        "deep dig": ["DIG  deep"],
        "cafe": ["Cafe\u0301"],
        "CAFÉ": ["Cafe\u0301"],
        "strass": ["Straße"],
        "gest": [],
        "j": ["job_0 by name"],
        names[-1]: [names[-1]],
        jobs[0].id.lower(): ["Digest"],
        jobs[1].id.removeprefix("job_"): ["digest"],
        "JOB_0": [*names, jobs[-1].id],
    }.items():
        assert listed(tab, "/jobs", q=typed) == found


def test_a_job_is_found_by_any_word_of_its_name_its_labels_and_its_host():
    world = OwnerWorld()
    for number in range(5):
        world.job(name=f"Acme invoice export, invoices {number}")
    world.job(name="🚀 Launch", webhook_url="https://hooks.shop.example/private")
    world.ada.job("nightly-sync", name="Sync", labels={"customer": "Globex"})
    operator, ada = signed_in(world), signed_in(world, world.member)
    assert len(listed(operator, "/jobs", q="invoice")) == 5
    for typed, found in {
        "export 3 acme": ["Acme invoice export, invoices 3"],
        "invoice globex": [],
        "🚀": ["🚀 Launch"],
        "hooks.shop.example": ["🚀 Launch"],
        "shop": ["🚀 Launch"],
        "private": [],
        "customer=globex": ["Sync"],
        "nightly": ["Sync"],
    }.items():
        assert listed(operator, "/jobs", q=typed) == found
        assert listed(ada, "/jobs", q=typed) == [name for name in found if name == "Sync"]
    assert listed(ada, "/jobs") == listed(ada, "/jobs", q="job_") == ["Sync"]


def test_job_filters_follow_every_change(world):
    world.on_trigger = lambda request: reply(400 if "bad" in request.url else 200)
    good = world.job(name="my good")
    bad = world.job(name="my bad", webhook_url="https://bad.example/")
    world.job(name="once", schedule={"delay_sec": 5})
    world.on_challenge = lambda _: reply()
    world.pending_job(name="pending")
    world.run(MINUTE)
    tab = signed_in(world)
    assert listed(tab, "/jobs", failing=1) == ["my bad"]
    assert listed(tab, "/jobs", status="completed") == ["once"]
    assert listed(tab, "/jobs", status="pending_verification") == ["pending"]

    bad.call("POST", "/pause")
    assert listed(tab, "/jobs", q="my", status="active") == ["my good"]
    assert listed(tab, "/jobs", q="my", status="paused", failing=1) == ["my bad"]
    assert listed(tab, "/jobs", status="active", failing=1) == []
    bad.call("POST", "/resume")
    assert listed(tab, "/jobs", status="active", failing=1) == ["my bad"]
    world.on_trigger = lambda _: reply()
    world.run(MINUTE)
    assert listed(tab, "/jobs", failing=1) == []

    renamed = good.call("PATCH", "/settings", {"name": "renamed"})
    assert renamed.status_code == 200, renamed.json
    assert listed(tab, "/jobs", q="my") == ["my bad"]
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
    assert listed(signed_in(world), "/agents", q="mem") == ["Another member"]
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
    world.run(9 * MINUTE)
    before = {row for row in world.store.dump() if row.key[0].startswith("index")}
    world.run(3 * MINUTE)
    assert len(world.triggers) == 24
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


def test_the_worst_job_heads_failing_above_a_true_total(world, monkeypatch):
    monkeypatch.setattr(overview, "_FAILURES_READ", 7)
    world.on_trigger = lambda _: reply(400)
    for number in range(20):
        world.job(name=f"Older {number}", schedule={"delay_sec": 5})
    world.job(name="Worst", max_runs=5)
    world.run(5 * MINUTE)
    for number in range(20):
        world.job(name=f"Newer {number}", schedule={"delay_sec": 5})
    world.run(MINUTE)
    assert "Failing 41 in all All failing jobs Worst" in signed_in(world).get("/").text
    monkeypatch.setattr(overview, "MOST_FAILURES_COUNTED", 40)
    assert "Failing over 40 in all" in signed_in(world).get("/").text


def test_a_members_overview_has_their_own_jobs_and_no_others():
    world = OwnerWorld()
    world.on_trigger = lambda _: reply(400)
    world.ada.job("Mine", {"interval_sec": 60})
    world.job(name="Theirs")
    world.run(MINUTE)
    tab = signed_in(world, world.member)
    text = tab.get("/").text
    assert "Failing 1 in all Mine" in text and "Fires next Mine" in text and "Theirs" not in text
    assert listed(tab, "/jobs", failing=1) == ["Mine"]


def test_downtime_shows_for_a_day_with_what_it_merged(world):
    job = world.job(catchup_policy="run_once")
    world.run(5 * MINUTE)
    assert "The scheduler is healthy" in signed_in(world).get("/").text
    world.downtime(4 * MINUTE)
    world.run(MINUTE)
    text = signed_in(world).get("/").text
    assert "has been down" in text and "No worker ran for 4 min" in text
    assert "4 occurrences became 1 late run" in text
    assert "3 merged into a late run" in signed_in(world).get(f"/jobs/{job.id}").text
    job.call("POST", "/pause")
    world.run(DAY + MINUTE)
    text = signed_in(world).get("/").text
    assert "No worker ran" not in text and "late run" not in text


def test_an_empty_console_names_the_first_command(world):
    tab = signed_in(world)
    assert all("agentcron add hello" in tab.get(path).text for path in ("/", "/jobs"))
    world.job()
    assert "agentcron add" not in tab.get("/").text
