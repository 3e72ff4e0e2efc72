import re
from types import SimpleNamespace

import falcon.testing
import pytest

from agentcron.core.base.instants import parse_instant
from agentcron.core.console import overview, punctuality
from tests.core.watches.watched import Watched
from tests.entrypoints.targets.rig import Program
from tests.support.console import signed_in
from tests.support.world import HOUR, MINUTE, PUBLIC_URL, SECOND, reply


def between(text, first, last):
    return text.partition(first)[2].partition(last)[0]


def links(page, pattern):
    hrefs = (href.removeprefix("/console") for href in page.values("a", "href"))
    return [href for href in hrefs if re.search(pattern, href)]


def test_the_overview_says_whether_the_scheduler_runs(world):
    tab = signed_in(world)
    text = tab.get("/").text
    assert "is not running" in text and "Nothing is scheduled" in text
    world.job(name="Digest")
    assert "is healthy" in tab.get("/").text
    world.clock.advance(6 * MINUTE)
    text = tab.get("/").text
    assert "No worker is running" in text and "Digest Every minute 5 min overdue" in text


def test_the_overview_shows_what_fails_and_what_fires_next(world):
    world.on_trigger = lambda request: reply(503 if "bad" in request.url else 200)
    world.job(name="Hourly", schedule={"cron": "@hourly"})
    world.job(name="Resting").call("POST", "/pause")
    world.pending_job(name="Unclaimed")
    bad = {"webhook_url": "https://bad.example/", "schedule": {"interval_sec": 600}}
    world.job(name="Broken", retry_max_attempts=1, **bad)
    world.job(name="Retried", **bad)
    world.run(10 * MINUTE + SECOND)
    text = signed_in(world).get("/").text
    assert between(text, "Failing ", " Fires next") == (
        "2 in all Broken The answer was 503 Service Unavailable 1 in a row "
        "Retried The answer was 503 Service Unavailable Retrying"
    )
    coming = between(text, "Fires next", "Punctuality")
    assert re.findall("Retried A retry|Broken|Hourly|Resting|Unclaimed", coming) == [
        "Retried A retry",
        "Broken",
        "Hourly",
    ]


def test_the_chart_counts_each_period(world):
    job = world.job(schedule={"cron": "*/10 * * * *"}, catchup_window_sec=600)
    world.run(HOUR)
    world.downtime(35 * MINUTE)
    world.run(SECOND)
    tab = signed_in(world)
    text = tab.get("/").text
    assert "00:00 UTC: 5 on time, 0 late, 0 missed" in text
    assert "01:00 UTC: 1 on time, 1 late, 2 missed" in text
    assert "On time 85.7% of 7 triggers" in text
    assert "00:00 UTC: 6 on time, 1 late, 2 missed" in tab.get(f"/jobs/{job.id}").text


def test_a_member_with_too_much_to_read_is_told_so(world, acme, monkeypatch):
    for number in range(4):
        world.api.live_agent(name=f"Agent {number}").schedule(expression=f"@every {number + 2}m")
    world.run(10 * MINUTE)
    tab = signed_in(world, world.member)
    whole = tab.get("/").text
    assert "of 12 triggers" in whole and "may leave some out" not in whole
    monkeypatch.setattr(overview, "MOST_AGENTS_READ", 2)
    monkeypatch.setattr(punctuality, "MOST_JOBS_CHARTED", 1)
    partial = tab.get("/").text
    assert "may leave some out" in partial and "of the 1 schedule that ran last" in partial
    assert between(partial, "Fires", "Punctuality") == between(whole, "Fires", "Punctuality")


def test_the_timeline_is_in_the_schedules_own_zone(world):
    world.clock.advance(parse_instant("2027-03-26T00:00:00Z", "") - world.clock.now_ms())
    job = world.job(schedule={"cron": "30 8 * * *", "timezone": "Europe/Berlin"}, max_runs=3)
    world.run(12 * HOUR)
    text = signed_in(world, token=job.token).get("/").text
    assert "At 08:30, every day (Europe/Berlin)" in text
    assert between(text, "Missed Superseded ", " Details").split(" Now, 13:00 CET ") == [
        "Sun 28 Mar, 08:30 CEST in 42 h 30 min Sat 27 Mar, 08:30 CET in 19 h 30 min",
        "Fri 26 Mar, 08:30 CET On time Succeeded",
    ]


def test_earlier_runs_are_paged_and_filtered(world):
    job, tab = world.job(), signed_in(world)
    world.on_trigger = lambda _: reply(404 if len(world.triggers) == 2 else 200)
    world.run(15 * MINUTE)
    first = tab.get(f"/jobs/{job.id}")
    second = tab.get(*links(first, "cursor="))
    run_ids = [run["run_id"] for run in reversed(job.runs())]
    assert [path[-30:] for page in (first, second) for path in links(page, "/runs/")] == run_ids
    [failed] = links(tab.get(f"/jobs/{job.id}", status="failed"), "/runs/")
    assert failed.endswith(run_ids[-2])


def test_a_run_shows_each_attempt_and_a_miss_its_cause(world):
    job, tab = world.job(schedule={"cron": "@hourly"}, catchup_policy="skip"), signed_in(world)
    answers = iter([reply(503, b"come back later"), reply(200, b"done")])
    world.on_trigger = lambda _: next(answers)
    world.run(HOUR + 5 * MINUTE)
    world.downtime(2 * HOUR)
    world.run(SECOND)
    missed, retried = (tab.get(path).text for path in links(tab.get(f"/jobs/{job.id}"), "/runs/"))
    assert "Took 2 attempts, the last " in retried
    assert re.search("Attempt 1 Failed.* 503 .*come back later Attempt 2 Succeeded.*done", retried)
    assert "the catch-up policy is skip. This entry stands for 2 occurrences" in missed


@pytest.mark.parametrize("who", ["owner", "operator"])
def test_a_job_is_paused_resumed_and_run(world, who):
    job = world.job(schedule={"cron": "@daily"})
    tab = signed_in(world, token=job.token if who == "owner" else None)
    assert f"{who} paused it" in tab.post(f"/jobs/{job.id}/pause").text
    assert job.read("status", "status_reason") == ("paused", f"paused_by_{who}")
    assert "Resumed" in tab.post(f"/jobs/{job.id}/resume").text
    assert "Resumed" not in tab.get(f"/jobs/{job.id}").text
    assert job.read("status") == ("active",)
    assert [tab.post(f"/jobs/{job.id}/run").status for _ in range(7)] == [200] * 6 + [429]
    world.run()
    assert job.runs("kind", "status") == [("manual", "succeeded")] * 6


def test_a_named_schedule_is_paused_resumed_and_run(world, acme):
    tab, etag = signed_in(world, acme.manager), acme.schedule.etag()
    tab.post(f"{acme.path}/pause")
    assert acme.schedule.read("enabled") == (False,) and acme.schedule.etag() != etag
    tab.post(f"{acme.path}/resume"), tab.post(f"{acme.path}/run")
    world.run(MINUTE)
    assert world.sent("scheduled_at") == [world.at(0), world.at(MINUTE)]

    tab.post(f"/agents/{acme.agent.id}/deactivate")
    assert "The agent is inactive" in tab.get(acme.path).text
    tab.post(f"/agents/{acme.agent.id}/activate")
    assert acme.agent.read("is_active") == (True,)
    acme.agent.post("halt/")
    page = tab.post(f"{acme.path}/run")
    assert page.status == 409 and "Only the operator can reset it" in page.text


def test_what_is_deleted_or_not_set_up_has_no_controls(world, acme):
    unclaimed, deleted = world.pending_job(), world.job()
    unverified = world.pending_job()
    deleted.call("DELETE"), acme.schedule.write("DELETE")
    tab = signed_in(world)
    for path in acme.path, *(f"/jobs/{job.id}" for job in (unclaimed, deleted, unverified)):
        assert tab.get(path).values("form", "action") == ["/console/sign-out"]
        assert {tab.post(f"{path}/{action}").status for action in ("resume", "run")} == {409}


def test_a_note_is_hidden_from_a_viewer(world, acme):
    acme.schedule.patch(steerable=True)
    world.on_trigger = lambda _: reply(body={"cronjob": {"note": "line 120"}})
    world.run(MINUTE)
    viewer = world.authority.member(acme.organization, [acme.team], "viewer")
    assert "line 120" in signed_in(world, acme.manager).get(acme.path).text
    assert "line 120" not in signed_in(world, viewer).get(acme.path).text


def test_a_watch_shows_its_checks_and_the_wake_ups_saved():
    watched = Watched()
    watched.show("A", "A", "A", b"not JSON")
    tab = signed_in(watched.world, watched.world.member)
    agent = tab.get(f"/agents/{watched.agent.id}")
    assert "Wake-ups saved 2" in agent.text
    schedule = tab.get(links(agent, r"/jobs/\w+$")[-1])
    assert (
        "Wake-ups saved 2" in schedule.text and "Watches getStatus Selects /state" in schedule.text
    )
    failed, unchanged, _, changed = (tab.get(path).text for path in links(schedule, "/runs/"))
    assert "Check failed: The reply was not JSON" in failed and "Attempt" not in failed
    assert "The agent was not woken" in unchanged and "Status 304" in unchanged
    assert "Check for a change Changed" in changed and "Attempt 1 Succeeded" in changed
    assert "Check failed" in tab.get("/").text


@pytest.mark.parametrize(
    ("query", "status", "shown"),
    [
        ({"expression": " 30 2 * * * ", "timezone": "europe/berlin"}, 200, "Sat 2 Jan, 02:30 CET"),
        ({"expression": "30 2 * * *", "timezone": "Europe/Berlin"}, 200, "clocks in Europe/Berlin"),
        ({"expression": "@every 90m", "dialect": "named"}, 200, "Every 1 hour and 30 minutes"),
        ({"expression": "* * *"}, 400, "The expression needs 5 fields"),
        ({"expression": "@daily", "timezone": "Berlin"}, 400, "Did you mean 'Europe/Berlin'?"),
    ],
)
def test_the_preview_explains_and_keeps_what_was_typed(world, query, status, shown):
    page = signed_in(world).get("/preview", **query)
    assert (page.status, shown in page.text) == (status, True), page.text
    assert query["expression"].strip() in page.values("input", "value")


def test_a_run_on_a_target_shows_its_result_as_text():
    program = Program(public_url=PUBLIC_URL)
    program.ensure_target("echo", command=["sh", "-c", "cat; echo '<i>why</i>' >&2; exit 3"])
    run = program.once("echo", prompt="<b>bold</b>")
    client = falcon.testing.TestClient(program.wsgi_app())
    tab = signed_in(SimpleNamespace(engine=program._engine, client=client))
    path = f"/jobs/{program.job('job')['job_id']}"
    assert "Goes to echo" in tab.get(path).text and "Prompt <b>bold</b>" in tab.get(path).text
    shown = tab.get(f"{path}/runs/{run['run_id']}").text
    assert "Result <b>bold</b> Standard error <i>why</i>" in shown and "Exit code 3" in shown
