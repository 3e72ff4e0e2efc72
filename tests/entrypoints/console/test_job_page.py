"""A job's page says what is so: of the worker, of its runs, and of what its replies asked for."""

import re

import pytest

from tests.core.watches.watched import Watched
from tests.support.console import signed_in
from tests.support.night import Night
from tests.support.world import HOUR, MINUTE, SECOND, reply


def run_links(page):
    return [href for href in page.values("a", "href") if "/runs/run_" in href]


def steer(world, **asked):
    """The next reply asks this, and later ones nothing."""
    answers = [reply(body={"cronjob": asked})]
    world.on_trigger = lambda _: answers.pop() if answers else reply()


def test_with_no_worker_no_page_promises_a_run(world, acme):
    job, tab = world.job(name="Digest"), signed_in(world)
    pages = f"/jobs/{job.id}", acme.path, f"/agents/{acme.agent.id}"
    assert not any("No worker" in tab.get(path).text for path in pages)
    world.clock.advance(40 * SECOND)
    for path in pages:
        text = tab.get(path).text
        assert "No worker is running" in text and "Active" not in text
    for path in "/jobs", "/agents":
        assert "No worker" in tab.get(path).text.partition("Search")[2]
    for path in pages[:2]:
        assert "cannot start until a worker" in tab.post(f"{path}/run").text
        tab.post(f"{path}/pause")
        assert "Resumed, but it cannot fire for now. No worker" in tab.post(f"{path}/resume").text


def test_the_failed_tab_has_failures_that_the_next_run_cut_short(world):
    job = world.job()
    world.on_trigger = lambda _: reply(503)
    world.run(3 * MINUTE + SECOND)
    assert len(run_links(signed_in(world).get(f"/jobs/{job.id}", status="failed"))) == 2


def test_a_run_that_needed_retries_is_not_on_time(world):
    job = world.job(schedule={"cron": "@hourly"})
    world.on_trigger = lambda _: reply(503 if len(world.triggers) < 4 else 200)
    world.run(HOUR + 10 * MINUTE)
    text = signed_in(world).get(f"/jobs/{job.id}").text
    assert re.search("01:00 UTC Took 4 attempts, the last [34] min after it was due Succ", text)


def test_a_timer_that_a_pause_held_back_is_not_on_time(world):
    job = world.job(schedule={"delay_sec": 60})
    job.call("POST", "/pause"), world.run(HOUR + MINUTE)
    job.call("POST", "/resume"), world.run(SECOND)
    assert "Held back, and sent 1 h after it" in signed_in(world).get(f"/jobs/{job.id}").text


def test_earlier_runs_can_be_reached_after_a_refusal(world):
    job, tab = world.job(max_runs=13), signed_in(world)
    world.run(14 * MINUTE)
    refused = tab.post(f"/jobs/{job.id}/run")
    [earlier] = [href for href in refused.values("a", "href") if "cursor=" in href]
    assert (refused.status, len(run_links(tab.get(earlier.removeprefix("/console"))))) == (409, 1)


def test_a_chosen_run_is_marked_and_the_times_after_it_are_the_real_ones(world, acme):
    acme.schedule.patch(expression="@every 10m", steerable=True)
    steer(world, next_in_sec=5)
    world.run(10 * MINUTE + SECOND)
    tab = signed_in(world)
    text = tab.get(acme.path).text
    asked = "asked for Fri 1 Jan, 00:10:05 UTC, which was put off to Fri 1 Jan, 00:11 UTC"
    [run] = run_links(tab.get(acme.path))
    assert asked in text and asked in tab.get(run.removeprefix("/console")).text
    assert "00:11 UTC Chosen by a reply" in text and text.count("Chosen") == 1
    listed = re.findall(r"00:(\d\d) UTC (?:Chosen by a reply )?in ", text)
    world.run(22 * MINUTE)
    assert (
        listed[::-1] == [at[14:16] for at in world.sent("scheduled_at")[1:]] == ["11", "21", "31"]
    )


@pytest.fixture(params=["job", "schedule"])
def steerable(request, world, acme):
    """The page of something that runs every minute."""
    if request.param == "schedule":
        acme.schedule.patch(steerable=True)
        return acme.path
    acme.schedule.patch(enabled=False)
    return f"/jobs/{world.job(steerable=True).id}"


def test_a_chosen_run_outlasts_a_pause_or_is_said_to_be_lost(world, steerable):
    steer(world, next_in_sec=3600)
    world.run(2 * MINUTE)
    tab = signed_in(world)
    assert "A reply chose Fri 1 Jan, 01:01 UTC" in tab.post(f"{steerable}/pause").text
    assert "01:01 UTC Chosen by a reply" in tab.post(f"{steerable}/resume").text
    steer(world, next_in_sec=600)
    world.run(HOUR)
    assert world.sent("scheduled_at") == [world.at(MINUTE), world.at(HOUR + MINUTE)]
    tab.post(f"{steerable}/pause"), world.run(HOUR)
    assert "01:11 UTC fell in the pause" in tab.post(f"{steerable}/resume").text


def test_a_reply_that_stops_is_not_a_persons_pause(world, steerable):
    steer(world, stop=True)
    world.run(2 * MINUTE)
    tab = signed_in(world)
    text = tab.get(steerable).text
    assert "Stopped by a reply" in text and "The receiver asked it to stop" in text
    tab.post(f"{steerable}/resume")
    assert "Stopped by a reply" not in tab.post(f"{steerable}/pause").text


def test_a_note_that_no_run_will_get_is_not_shown(world, acme):
    acme.schedule.patch(steerable=True)
    steer(world, note="line 120")
    world.run(MINUTE)
    acme.schedule.patch(steerable=False)
    assert "line 120" not in signed_in(world).get(acme.path).text


def test_switching_on_says_what_still_keeps_it_from_firing(world, acme):
    tab, agent = signed_in(world), f"/agents/{acme.agent.id}"
    tab.post(f"{acme.path}/pause"), tab.post(f"{agent}/deactivate")
    assert "fire for now. The agent was deactivated" in tab.post(f"{acme.path}/resume").text
    tab.post(f"{acme.path}/pause"), acme.agent.post("halt/")
    for action in f"{agent}/activate", f"{acme.path}/resume":
        assert "but it cannot fire for now. The agent was halted" in tab.post(action).text


def test_a_watch_shows_its_source_and_tells_wake_ups_from_other_checks():
    watched = Watched()
    wanted = {"operation_id": "listIssues", "parameters": {"project": "web", "limit": 5}}
    watched.handle.patch(watch=watched.watch | wanted)
    watched.show("A", "A", "A", "B", "B")
    watched.integration.bind(enabled=False)
    watched.show("B")
    tab = signed_in(watched.world, watched.world.member)
    agent = tab.get(f"/agents/{watched.agent.id}")
    path = [href for href in agent.values("a", "href") if re.search(r"/jobs/\w+$", href)][-1][8:]
    page = tab.get(path)
    assert "Integration Tracker Watches listIssues Selects /state" in page.text
    assert 'Parameters limit = 5 project = "web"' in page.text
    counts = [len(run_links(tab.get(path, status=it))) for it in ("woke", "unchanged", "failed")]
    assert counts == [2, 3, 1]
    for text in agent.text, page.text, tab.get(run_links(page)[0][8:]).text:
        assert "is not enabled" in text and not re.search("PATCH|binding_disabled", text)


def test_an_owned_job_shows_its_parts_and_each_result(tmp_path):
    world = Night(tmp_path)
    path = world.owned(
        "triage",
        target="claude",
        prompt="Sort the tickets",
        labels={"team": "support"},
        then="chat",
        max_cost_usd_per_day=0.04,
    )
    world.run(2 * HOUR + SECOND)
    text = signed_in(world, world.member).get(path).text
    for shown in (
        "Key triage Goes to claude Results go to chat Labels team=support",
        "Daily cap $0.042 of $0.04 spent",
        "Its daily cap on cost was used up. There is room again on Sat 2 Jan, 01:00 UTC",
        "On time · $0.042 <b>Three</b> new tickets",
        "Prompt Sort the tickets",
    ):
        assert shown in text
    assert "_per_day" not in text
