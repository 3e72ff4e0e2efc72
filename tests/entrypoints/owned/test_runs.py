import json
from collections import Counter
from itertools import pairwise

from agentcron.core.base.instants import parse_instant
from agentcron.core.listing import owned_runs
from agentcron.core.management import resending
from agentcron.receiver import verify_trigger
from tests.support.owners import SOON
from tests.support.world import DAY, HOUR, MINUTE, SECOND, reply

MINUTELY = {"interval_sec": 60}


def answer_with(world, status):
    world.on_trigger = lambda _: reply(status)
    world.triggers.clear()


def gaps_ms(world):
    times_ms = [parse_instant(at, "sent_at") for at in world.sent("sent_at")]
    return [later - earlier for earlier, later in pairwise(times_ms)]


def test_600_reminders_take_one_secret_and_one_call_each(world, ada):
    for number in range(600):
        ada.job(f"r{number}", {"delay_sec": 60 + number}, labels={"customer": str(number % 200)})
    one_customer = ada.call("GET", "/v1/jobs?label=customer=42").json
    assert sorted(job["key"] for job in one_customer["jobs"]) == ["r242", "r42", "r442"]
    assert one_customer["next_cursor"] is None
    assert ada.bulk("delete", "customer=42") == 3

    answer_with(world, 404)
    world.run(HOUR)
    failed = world.sent("delivery_id")
    assert len(failed) == len(ada.listed("runs", "status=failed&limit=200")) == 597

    answer_with(world, 200)
    assert ada.resend(since=world.at(0)) == {"count": 597, "skipped": 0}
    assert ada.resend(since=world.at(0)) == {"count": 0, "skipped": 0}
    world.run(MINUTE)
    assert world.sent("delivery_id") == failed
    assert set(gaps_ms(world)) == {100}
    assert ada.resend() == {"count": 0, "skipped": 0}
    assert Counter(run["status"] for run in ada.listed("runs")) == {"succeeded": 597}
    assert world.challenges == []
    for trigger in world.triggers:
        now_sec = int(trigger.headers["X-Cronjob-Timestamp"])
        assert verify_trigger(trigger.body, trigger.headers, world.secret, now_sec=now_sec)


def test_one_jobs_superseded_runs_are_not_held_to_the_limits_of_single_retries(world, ada):
    path = ada.job("often", MINUTELY)
    answer_with(world, 503)
    world.run(41 * MINUTE)
    answer_with(world, 200)
    assert ada.resend(since=world.at(11 * MINUTE)) == {"count": 30, "skipped": 0}
    world.run(50 * SECOND)
    statuses = Counter(run["status"] for run in ada.call("GET", f"{path}/runs").json["runs"])
    assert statuses == {"succeeded": 31, "superseded": 10}


def test_what_does_not_fit_in_a_job_waits_for_the_next_call(world, ada, monkeypatch):
    monkeypatch.setattr(resending, "MAX_OPEN_PER_JOB", 3)
    ada.job("often", MINUTELY)
    answer_with(world, 404)
    world.run(5 * MINUTE)
    answer_with(world, 200)
    assert ada.resend() == {"count": 3, "skipped": 2}
    world.run(SECOND)
    assert ada.resend() == {"count": 2, "skipped": 0}


def test_separate_calls_share_one_pace(world, ada):
    for key in "abc":
        ada.job(key, SOON, labels={"customer": key})
    answer_with(world, 404)
    world.run(MINUTE)
    answer_with(world, 200)
    for key in "ab":
        assert ada.resend(label=f"customer={key}")["count"] == 1
    assert ada.call("POST", "/v1/runs/retry?label=customer=c").json["count"] == 1
    world.run(SECOND)
    assert gaps_ms(world) == [100, 100]


def test_runs_that_must_not_overlap_take_turns_without_waiting_for_timeouts(world, ada):
    ada.job("slow", overlap="skip", timeout_sec=600)
    answer_with(world, 404)
    world.run(3 * HOUR)
    world.triggers.clear()
    world.on_trigger = lambda _: None
    assert ada.resend()["count"] == 3
    world.tick(5 * SECOND)
    assert len(world.triggers) == 1
    answer_with(world, 200)
    world.restart_worker()
    world.run(MINUTE)
    assert world.sent("run_number") == [1, 2, 3]


def test_a_replay_does_not_send_again_what_has_failed_again(world, ada):
    ada.job("a", SOON)
    answer_with(world, 404)
    for _ in "12":
        world.run(MINUTE)
        assert ada.call("POST", "/v1/runs/retry", Idempotency_Key="k").json["count"] == 1
    world.run(MINUTE)
    assert len(world.triggers) == 2


def test_a_paused_job_and_a_miss_that_was_meant_are_left_alone(world, ada):
    paused = ada.job("paused", MINUTELY)
    answer_with(world, 404)
    world.run(MINUTE)
    ada.call("POST", f"{paused}/pause")
    answer_with(world, 200)
    ada.job("budget", MINUTELY, max_runs_per_day=1)
    ada.job("late", {"delay_sec": 600}, catchup_window_sec=0)
    world.run(3 * MINUTE)
    world.downtime(HOUR)
    world.run()
    assert set(ada.keys("status=missed", "runs")) == {"budget", "late"}
    world.triggers.clear()
    assert ada.resend() == {"count": 1, "skipped": 1}
    world.run(SECOND)
    assert world.sent("job_id") == [ada.call("GET", "/v1/jobs/by-key/late").json["job_id"]]


def test_the_list_filters_and_pages_over_jobs_and_agents(world, ada, monkeypatch):
    agent = world.api.agent()
    agent.connect()
    agent.schedule()
    ada.job("good", MINUTELY, labels={"kind": "good"})
    ada.job("bad", MINUTELY, labels={"kind": "bad"}, payload={"status": 404})
    ada.job("open", SOON, payload={"status": 503})
    world.on_trigger = lambda it: reply(json.loads(it.body)["payload"].get("status", 200))
    world.run(3 * MINUTE)
    runs = ada.listed("runs", "limit=2")
    assert [run["run_id"] for run in runs] == sorted({run["run_id"] for run in runs}, reverse=True)
    of_agent = [run["run_id"] for run in runs if run.get("agent_id") == agent.id]
    assert of_agent and set(of_agent) == {run["run_id"] for run in agent.runs()}
    assert ada.keys("status=failed", "runs") == ["bad"] * 3
    assert ada.keys("status=pending", "runs") == ["open"]
    period = f"since={world.at(2 * MINUTE)}&until={world.at(2 * MINUTE)}"
    for most_logs in 200, 0:
        monkeypatch.setattr(owned_runs, "MOST_LOGS_MERGED", most_logs)
        assert ada.keys("label=kind=good&limit=2", "runs") == ["good"] * 3
        assert ada.keys(f"label=kind=bad&{period}", "runs") == ["bad"]
        assert ada.keys("label=kind=good&status=failed", "runs") == []


def test_an_agents_failed_runs_are_sent_again_too(world, ada):
    answer_with(world, 404)
    world.api.agent().connect()
    world.run(MINUTE)
    failed = world.sent("delivery_id")
    answer_with(world, 200)
    assert ada.resend()["count"] == len(failed) == 1
    world.run(SECOND)
    assert world.sent("delivery_id") == failed


def test_a_runs_entry_goes_with_the_run(world, ada):
    ada.job("a", SOON)
    world.run(MINUTE)
    entries = [row for row in world.store.dump() if row.key[0].startswith("run-index")]
    assert {entry.expires_at_ms for entry in entries} == {world.start_ms + 5 * SECOND + 30 * DAY}
