import json

import pytest

from agentcron import Refusal
from agentcron.core.base.instants import format_instant
from tests.entrypoints.spending.rig import DAY_SEC, reasons
from tests.entrypoints.targets.rig import SOON
from tests.support.owners import OwnerWorld
from tests.support.world import DAY, HOUR, MINUTE, refusal, reply

EACH_HOUR = {"cron": "30 * * * *"}


def backfill(world, path, since_ms, until_ms, query=""):
    span = {"since": world.at(since_ms), "until": world.at(until_ms)}
    return world.ada.call("POST", f"{path}/backfill{query}", span)


def progress(world, path):
    it = world.ada.call("GET", path).json["backfill"]
    return it["status"], it["succeeded"], it["failed"]


def test_it_runs_in_order_under_each_occurrences_id_what_has_not_succeeded():
    world = OwnerWorld()
    path = world.ada.job("a", EACH_HOUR, catchup_policy="skip")
    world.run(HOUR)
    world.on_trigger = lambda _: reply(404)
    world.run(HOUR)
    world.downtime(2 * HOUR)
    world.on_trigger = lambda _: reply()
    world.run()
    failed_id, world.triggers = world.sent("delivery_id")[1], []
    plan = backfill(world, path, -2 * HOUR, DAY, "?dry_run=true").json
    world.run(MINUTE)
    assert (plan["count"], plan["skipped"], world.triggers) == (5, 1, [])

    assert backfill(world, path, -2 * HOUR, DAY).json == plan
    world.run(MINUTE)
    assert world.sent("scheduled_at") == [world.at(n * MINUTE) for n in (-90, -30, 90, 150, 210)]
    assert world.sent("delivery_id")[2] == failed_id and len(set(world.sent("delivery_id"))) == 5
    assert progress(world, path) == ("finished", 5, 0)
    assert [run["status"] for run in world.ada.listed("runs")] == ["succeeded"] * 6
    assert backfill(world, path, -2 * HOUR, DAY).json["count"] == world.ada.resend()["count"] == 0
    assert world.ada.call("GET", f"{path}/condition").json["state"] == "fine"


@pytest.mark.parametrize("edit", [{"jitter_sec": 900}, {"schedule": {"cron": "20 * * * *"}}])
def test_what_ran_before_its_timing_was_edited_is_not_paid_for_again(edit):
    world = OwnerWorld()
    path = world.ada.job("a", EACH_HOUR)
    world.run(3 * HOUR)
    assert world.ada.put("a", **{"schedule": EACH_HOUR} | edit).status_code == 200
    plan = backfill(world, path, -HOUR, 3 * HOUR, "?dry_run=true").json
    assert (plan["count"], plan["skipped"]) == (1, 3)


def test_it_goes_one_at_a_time_and_on_after_a_crash_and_the_timetable_keeps_its_turn():
    world = OwnerWorld()
    path = world.ada.job("a", {"cron": "* * * * *"}, timeout_sec=600)
    world.on_trigger = lambda _: None
    backfill(world, path, -3 * MINUTE, -MINUTE)
    world.tick(70_000)
    assert len(world.triggers) == 1
    assert refusal(backfill(world, path, -DAY, -DAY)) == (409, "invalid_state")
    world.on_trigger = lambda _: reply()
    world.restart_worker()
    world.run(40_000)
    sent = world.sent("scheduled_at")
    assert sorted(sent) == [world.at(n * MINUTE) for n in (-3, -3, -2, -1, 1)]
    assert progress(world, path) == ("finished", 3, 0)


@pytest.mark.parametrize(("method", "suffix"), [("DELETE", "backfill"), ("POST", "pause")])
def test_it_can_be_stopped(method, suffix):
    world = OwnerWorld()
    path = world.ada.job("a", EACH_HOUR)
    world.on_trigger = lambda _: reply(200 if len(world.triggers) < 3 else 503)
    backfill(world, path, -DAY, 0)
    world.run(1000)
    assert world.ada.call(method, f"{path}/{suffix}").status_code == 200
    world.run(10 * MINUTE)
    assert (len(world.triggers), progress(world, path)) == (3, ("stopped", 2, 0))
    assert backfill(world, path, -DAY, 0).json["count"] == 22


def test_what_is_retried_meanwhile_is_not_sent_twice():
    world = OwnerWorld()
    path = world.ada.job("a", EACH_HOUR)
    world.on_trigger = lambda _: reply(404)
    world.run(2 * HOUR)
    world.on_trigger, world.triggers = lambda _: reply(), []
    backfill(world, path, 0, DAY)
    world.ada.resend()
    world.run(MINUTE)
    assert len({json.loads(it.body)["delivery_id"] for it in world.triggers}) == len(world.triggers)
    assert progress(world, path) == ("finished", 2, 0)


@pytest.mark.parametrize("limit", [{"max_runs_per_day": 2}, {"max_tokens_per_day": 200}])
def test_it_waits_for_a_budget_or_a_cap(program, agent, limit):
    program.ensure_job("job", "0 0 1 6 *", target="agent", **limit)
    program.backfill("job", "2020-01-01T00:00:00Z", "2024-12-31T00:00:00Z")
    for sent in (2, 4, 5):
        program.wait(DAY_SEC - 60)
        assert len(agent.got) == sent
    assert reasons(program) == ["succeeded"] * 5


def test_it_ends_at_max_runs(program, agent):
    program.ensure_job("job", "@yearly", target="agent", max_runs=2)
    program.backfill("job", "2020-01-01T00:00:00Z", "2024-12-31T00:00:00Z")
    program.wait(60)
    stopped_by = program.job("job")["backfill"]["status_reason"]
    assert (len(agent.got), stopped_by) == (2, "max_runs_reached")


def test_what_it_cannot_do_is_refused(program):
    now = format_instant(program.clock.now_ms())
    program.ensure_job("timer", SOON, target="agent")
    program.ensure_job("watch", "@daily", target="phone", watch={"target": "agent"})
    program.ensure_job("job", "* * * * *", target="agent")
    for key, since, until, words in [
        ("timer", now, now, "one-time"),
        ("watch", now, now, "cannot see the past"),
        ("job", now, "2020-01-01T00:00:00Z", "before its start"),
        ("job", "2020-01-01T00:00:00Z", now, "1,000 occurrences at most.*2020-01-01T16:39"),
        ("job", "last week", now, "since"),
    ]:
        with pytest.raises(Refusal, match=words):
            program.backfill(key, since, until)


def test_an_occurrence_whose_run_may_have_left_the_log_is_refused_even_if_retention_is_raised():
    world = OwnerWorld(retention_days=2)
    path = world.ada.job("a", {"cron": "0 12 * * *"})
    world.run(5 * DAY)
    object.__setattr__(world.engine.policy, "retention_days", 30)
    assert "may have succeeded" in backfill(world, path, 0, 5 * DAY).json["message"]
    assert backfill(world, path, -3 * DAY, 0).json["count"] == 3
    world.run(31 * DAY)
    assert "may have succeeded" in backfill(world, path, -3 * DAY, 0).json["message"]
