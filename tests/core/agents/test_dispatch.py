"""Claims, late claims, and the runs that they leave."""

import pytest

from tests.support.world import DAY, HOUR, MINUTE, SECOND, refusal, reply


def test_a_trigger_tells_the_agent_which_schedule_woke_it(world, agent):
    schedule = agent.schedule(name="Tick", instruction='Say "hi"\n🙂')
    world.run(MINUTE)
    (payload,) = world.sent("payload")
    assert payload.pop("settings")["preferred_llm_tier"] == "standard"
    assert payload == {
        "agent_id": agent.id,
        "event": "named_schedule",
        "schedule_id": schedule.id,
        "schedule_key": "tick",
        "name": "Tick",
        "instruction": 'Say "hi"\n🙂',
        "configuration_revision": agent.etag("configuration/"),
    }
    assert world.sent("job_id") != [agent.get()["job_id"]]


def test_a_claim_voids_the_schedules_etag_and_not_the_agents(world, agent):
    schedule = agent.schedule()
    etag, agent_etag = schedule.etag(), agent.etag()
    world.run(MINUTE)
    assert schedule.read("revision", "last_fired_at") == (2, world.at(MINUTE))
    assert schedule.call("POST", "disable/", key="k", etag=etag).status_code == 412
    assert agent.etag() == agent_etag


@pytest.mark.parametrize("late_ms", [0, 40 * DAY])
def test_a_timer_is_claimed_once_however_late_and_is_then_disabled(world, agent, late_ms):
    timer = agent.schedule(run_at=world.at(MINUTE))
    world.downtime(MINUTE + late_ms)
    world.run(MINUTE)
    world.downtime(MINUTE)
    world.run(MINUTE)
    assert world.fired("tick") == [world.at(MINUTE)]
    shown = timer.read("enabled", "next_run_at", "last_fired_at")
    assert shown == (False, None, world.at(MINUTE + late_ms))


@pytest.mark.parametrize(
    ("expression", "next_ms"), [("@hourly", 6 * HOUR), ("@every 1h", 6 * HOUR + 10 * MINUTE)]
)
def test_a_late_claim_fires_once_and_logs_the_periods_it_skips(world, agent, expression, next_ms):
    schedule = agent.schedule(expression=expression)
    world.downtime(5 * HOUR + 10 * MINUTE + 400)
    world.run()
    assert world.fired("tick") == [world.at(HOUR)]
    assert agent.runs("status", "missed_count") == [("succeeded", 0), ("missed", 4)]
    assert schedule.read("next_run_at") == (world.at(next_ms),)


def test_a_claim_that_is_late_by_under_a_second_causes_no_drift(world, agent):
    schedule = agent.schedule()
    world.downtime(MINUTE + 900)
    world.run()
    assert schedule.read("next_run_at") == (world.at(2 * MINUTE),)


def test_an_inactive_agent_claims_and_logs_nothing_and_resumes_from_the_next_point(world):
    agent = world.api.live_agent(schedule="@every 1m")
    agent.schedule()
    agent.schedule("timer", run_at=world.at(MINUTE))
    agent.post("deactivate/")
    world.run(150 * SECOND)
    assert agent.runs() == []
    agent.post("activate/")
    world.run(30 * SECOND)
    assert world.fired("tick") == world.fired("primary") == [world.at(3 * MINUTE)]
    assert world.fired("timer") == [world.at(MINUTE)]
    assert agent.runs("status") == [("succeeded",)] * 3


STOPS = pytest.mark.parametrize("stop", [("POST", "disable/"), ("DELETE",)], ids=str)


@STOPS
def test_stopping_a_schedule_rejects_an_occurrence_that_is_due_but_unclaimed(world, agent, stop):
    schedule = agent.schedule()
    world.downtime(61 * SECOND)
    schedule.write(*stop)
    world.run(5 * MINUTE)
    assert (world.triggers, agent.runs("status")) == ([], [("missed",)])


@STOPS
def test_a_claimed_run_keeps_its_retries_when_its_schedule_stops(world, agent, stop):
    world.on_trigger = lambda request: reply(503 if len(world.triggers) < 3 else 200)
    schedule = agent.schedule()
    world.run(MINUTE)
    schedule.write(*stop)
    world.run(10 * MINUTE)
    assert agent.runs("status", "attempts") == [("succeeded", 3)]


def test_enabling_does_not_make_up_what_passed_while_disabled(world, agent):
    schedule = agent.schedule(expression="@hourly", enabled=False)
    assert schedule.read("next_run_at") == (None,)
    world.downtime(150 * MINUTE)
    schedule.write("POST", "enable/")
    world.run(30 * MINUTE)
    assert agent.runs("scheduled_at") == [(world.at(3 * HOUR),)]


def test_the_next_occurrence_supersedes_a_waiting_retry(world, agent):
    world.on_trigger = lambda request: reply(503)
    agent.schedule()
    world.run(2 * MINUTE)
    assert agent.runs("status") == [("superseded",), ("pending",)]


@pytest.mark.parametrize("status", [400, 410])
def test_failures_show_in_readiness_and_never_disable(world, agent, status):
    world.on_trigger = lambda request: reply(status)
    schedule = agent.schedule(expression="@hourly")
    for _ in range(26):
        world.downtime(HOUR)
        world.run()
    assert (schedule.read("enabled"), len(world.triggers)) == ((True,), 26)
    check = agent.check("deliveries")
    assert check["status"] == "warning"
    assert f"http_{status}" in check["detail"]


def test_runs_of_all_schedules_are_one_log_that_can_be_filtered(world):
    agent = world.api.live_agent(schedule="@every 100s")
    tick = agent.schedule()
    world.on_trigger = lambda request: reply(400 if b"primary" in request.body else 200)
    world.run(2 * MINUTE)
    tick.write("DELETE")
    assert agent.runs("schedule_id") == [(tick.id,), (None,), (tick.id,)]
    for query, count, shown in [
        (f"schedule_id={tick.id}", 2, 2),
        ("status=failed", 1, 1),
        ("page_size=2&page=2", 3, 1),
        ("page=9", 3, 0),
    ]:
        page = agent.get(f"runs/?{query}")
        assert (page["count"], len(page["results"])) == (count, shown)
    assert agent.get("stats/")["by_status"].items() >= {"succeeded": 2, "failed": 1}.items()
    assert agent.get(f"stats/?schedule_id={tick.id}&window=7d")["success_rate"] == 1


def test_a_run_shows_its_attempts_to_its_own_agent_only(world, agent):
    agent.schedule()
    world.run(MINUTE)
    path = f"runs/{agent.runs()[0]['run_id']}/"
    assert [attempt["outcome"] for attempt in agent.get(path)["deliveries"]] == ["succeeded"]
    assert refusal(world.api.agent().call("GET", path)) == (404, "not_found")
