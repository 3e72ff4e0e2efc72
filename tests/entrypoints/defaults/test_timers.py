"""An agent's timers: spent ones make room, and none is dropped."""

import pytest

from tests.entrypoints.apply.applying import AGENT, WEBHOOK, apply, schedule, the_agent
from tests.entrypoints.client.served import served
from tests.entrypoints.defaults.kinds import NamedInbox, Site, accepted, every_kind
from tests.support.world import MINUTE, refusal, reply


def fire(site, agent, key, **fields):
    timer = agent.schedule(key, run_at=None, delay_sec=60, **fields)
    site.run(MINUTE)
    return timer


def test_spent_timers_make_room_and_their_runs_stay_in_the_log():
    site = Site(max_schedules=3)
    agent = site.api.live_agent()
    first, *_ = [fire(site, agent, f"t{number}") for number in range(110)]
    assert sorted(agent.schedule_keys()) == ["t107", "t108", "t109"]
    assert agent.get("runs/")["count"] == 110
    [run] = agent.get(f"runs/?schedule_id={first.id}")["results"]
    assert agent.get(f"runs/{run['run_id']}/")["status"] == "succeeded"


def test_what_has_more_to_do_does_not_give_way():
    site = Site(max_schedules=4)
    agent = site.api.live_agent()
    site.on_trigger = lambda _: reply(200, {"cronjob": {"next_in_sec": 600}})
    fire(site, agent, "paused-loop", steerable=True).patch(enabled=False)
    site.on_trigger = lambda _: reply(503)
    fire(site, agent, "retrying")
    agent.schedule("paused-timer", run_at=site.at(60 * MINUTE), enabled=False)
    agent.schedule("paused-timetable", enabled=False)
    assert refusal(agent.request_schedule("more")) == (400, "invalid_request")
    assert len(agent.schedule_keys()) == 4


@pytest.mark.parametrize("last_word", [{}, {"cronjob": {"stop": True}}])
def test_a_loop_that_has_ended_itself_gives_way(last_word):
    site = Site(max_schedules=1)
    agent = site.api.live_agent()
    site.on_trigger = lambda _: reply(200, last_word)
    fire(site, agent, "first", steerable=True)
    agent.schedule("second")
    assert agent.schedule_keys() == ["second"]


def test_a_stopped_loop_that_is_resumed_and_paused_does_not():
    site = Site(max_schedules=1)
    agent = site.api.live_agent()
    site.on_trigger = lambda _: reply(200, {"cronjob": {"stop": True}})
    loop = fire(site, agent, "first", steerable=True)
    assert accepted(loop.patch(enabled=True))["next_run_at"]
    loop.patch(enabled=False)
    assert refusal(agent.request_schedule("second")) == (400, "invalid_request")


def test_they_make_room_for_a_primary_cadence():
    site = Site(max_schedules=2)
    agent = site.api.live_agent()
    fire(site, agent, "older")
    fire(site, agent, "newer")
    accepted(agent.call("PATCH", "", {"schedule": "@daily"}))
    assert agent.schedule_keys() == ["newer"]


def test_apply_makes_room_only_from_spent_timers_that_the_file_leaves_out(tmp_path):
    content = AGENT + WEBHOOK + schedule("declared", delay_sec=60)
    with served(max_schedules=3) as world:
        world.on_request = lambda request, answer: world.run() or answer()
        apply(world, tmp_path, content)
        agent = the_agent(world)
        for key in "older", "newer":
            world.run(MINUTE)
            agent.create_schedule(key, delay_sec=60)
        world.run(2 * MINUTE)
        more = [schedule(key, expression="@daily") for key in "abc"]
        assert "the limit is 3" in apply(world, tmp_path, content + "".join(more), exit_code=1)
        assert world.writes == []
        assert "remove schedule 'older'" in apply(world, tmp_path, content + more[0])
        assert {it["schedule_key"] for it in agent.schedules()} == {"declared", "newer", "a"}


def test_a_timer_that_is_set_again_during_its_own_run_fires():
    it = NamedInbox(once_ms=MINUTE)
    it.site.run(MINUTE)
    taken = it.take(lease_sec=600)
    accepted(it.schedule.patch(enabled=True, run_at=it.site.at(3 * MINUTE)))
    it.site.run(5 * MINUTE)
    it.complete(taken)
    it.run()
    assert it.due() == [MINUTE, 3 * MINUTE]


@every_kind
def test_a_timer_that_its_budget_withholds_shows_as_missed(kind):
    it = kind(once_ms=2 * MINUTE, max_runs_per_day=1)
    it.run_now()
    it.run(3 * MINUTE)
    assert (len(it.got), it.state()) == (1, ("missed", "max_runs_per_day"))
