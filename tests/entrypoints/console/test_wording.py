"""What the pages say of the less ordinary jobs and runs."""

from types import SimpleNamespace

from tests.support.console import signed_in
from tests.support.world import HOUR, MINUTE, SECOND, reply


def page_of(world, job, **query):
    return signed_in(world).get(f"/jobs/{job.id}", **query).text


def test_a_loop_is_not_said_to_run_once(world):
    job = world.job(schedule={"delay_sec": 60}, steerable=True)
    assert "On Fri 1 Jan 2027 at 00:01 UTC, then when its replies ask" in page_of(world, job)


def test_a_run_that_is_retrying_says_when(world):
    job = world.job(schedule={"cron": "@hourly"})
    world.on_trigger = lambda _: reply(503)
    world.run(HOUR + SECOND)
    assert "503 Service Unavailable. Next attempt in " in page_of(world, job)


def test_a_catch_up_says_how_many_occurrences_it_stands_for(world):
    job = world.job()
    world.downtime(3 * MINUTE + 30 * SECOND)
    world.run(SECOND)
    assert "Catch-up for 3 occurrences. " in page_of(world, job)


def test_an_inbox_says_that_nobody_has_taken_its_triggers(world):
    body = {"delivery": "inbox", "schedule": {"interval_sec": 60}}
    job = SimpleNamespace(id=world.call("POST", "/v1/jobs", body).json["job_id"])
    world.run(2 * MINUTE + SECOND)
    assert "Waiting to be taken In the inbox" in page_of(world, job)
    assert "from the inbox before the next occurrence" in page_of(world, job, status="superseded")


def test_a_timer_that_failed_is_listed_as_failed(world):
    job = world.job(name="Reminder", schedule={"delay_sec": 1})
    world.on_trigger = lambda _: reply(404)
    world.run(MINUTE)
    assert "Reminder The answer was 404 Not Found Failed" in signed_in(world).get("/").text
    assert "The last run failed. The answer was 404" in page_of(world, job)


def test_a_timer_that_was_paused_past_its_time_is_not_completed(world, acme):
    timer = {"expression": None, "delay_sec": 60}
    acme.agent.schedule(schedule_key="fired", **timer)
    acme.agent.schedule(schedule_key="held", **timer).patch(enabled=False)
    world.run(2 * MINUTE)
    text = signed_in(world).get(f"/agents/{acme.agent.id}").text
    assert (text.count("UTC Completed"), text.count("UTC Paused")) == (1, 1)


def test_an_invisible_name_still_makes_a_link(world):
    world.job(name="\N{ZERO WIDTH SPACE}")
    world.api.live_agent(name="\N{WORD JOINER}")
    tab = signed_in(world)
    assert r"'\u200b'" in tab.get("/jobs").text and r"'\u2060'" in tab.get("/agents").text
