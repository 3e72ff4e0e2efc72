import logging

import pytest

from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.ports.store import Change
from agentcron.core.worker import agenda, dispatcher, sender
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.support.stores import FlakyStore
from tests.support.world import DAY, HOUR, MINUTE, SECOND, World, refusal, reply


def test_it_sleeps_to_the_instant_and_is_never_early(world):
    world.clock.advance(37)
    world.job()
    while not world.triggers:
        world.worker.step()
        world.worker.rest()
    assert world.sent("sent_at") == [world.at(MINUTE + 37)]


def test_it_notices_new_work_within_250_ms(world):
    world.worker.step()
    world.pending_job()
    while not world.challenges:
        world.worker.rest()
        world.worker.step()
    assert world.clock.now_ms() - world.start_ms <= 250


def test_a_year_of_a_daily_job(world):
    job = world.job(schedule={"cron": "30 2 * * *", "timezone": "America/New_York"})
    world.run(365 * DAY)
    assert world.sent("run_number") == list(range(1, 366))
    assert world.sent("sent_at") == world.sent("scheduled_at")
    assert len(job.runs()) == 30


@pytest.mark.parametrize(("method", "suffix"), [("POST", "/pause"), ("DELETE", "")])
def test_a_stop_after_the_claim_wins(world, method, suffix):
    job = world.job()
    world.run(MINUTE - 1)
    job.call(method, suffix)
    world.run(HOUR)
    assert not world.triggers


def test_an_edit_after_the_claim_is_sent_on_time(world):
    job = world.job()
    world.run(MINUTE - 1)
    job.call("PATCH", body={"signature_in_body": True})
    world.clock.advance(1)
    world.worker.step()
    world.worker.step()
    assert world.sent("cronjob_signature")[0]


def test_a_stalled_worker_cannot_overwrite_its_successor(world):
    world.on_trigger = lambda _: None
    job = world.job(max_runs=1)
    world.tick(MINUTE)
    stalled, stalled_transport = world.worker, world.transport
    world.restart_worker()
    world.tick(20 * SECOND)
    stalled_transport.finish(world.triggers[0], reply(410))
    stalled.run_until(world.clock.now_ms())
    assert job.outcomes() == ["lost", "in_flight"]
    world.transport.finish(world.triggers[1], reply())
    world.run()
    assert job.outcomes() == ["lost", "succeeded"]


def test_finishing_gives_claims_back(world):
    world.job()
    world.run(MINUTE - SECOND)
    world.worker.finish()
    world.restart_worker()
    world.run(SECOND)
    assert world.sent("sent_at") == [world.at(MINUTE)]


def test_a_dead_workers_claim_lapses(world):
    job = world.job()
    world.run(MINUTE - SECOND)
    world.restart_worker()
    world.tick(10 * SECOND)
    assert 0 < job.runs()[0]["first_delay_ms"] <= 5 * SECOND


def test_two_workers_send_each_occurrence_once(world):
    for _ in range(5):
        world.job()
    other = Worker(world.engine, Outlets(RecordingTransport(world.transport.respond)))
    for _ in range(3 * MINUTE // 100):
        other.step()
        world.tick(100)
    assert sorted(world.sent("run_number")) == [1] * 5 + [2] * 5 + [3] * 5


def test_a_commit_that_landed_despite_an_error_is_sent_once():
    world = World(FlakyStore())
    job = world.job()
    world.run(MINUTE - SECOND)
    world.store.loses_reply_to = lambda changes: "in_flight" in repr(changes)
    world.tick(3 * SECOND)
    assert job.outcomes() == ["succeeded"]


def test_it_outlives_a_store_that_is_away(caplog):
    world = World(FlakyStore())
    job = world.job()
    world.store.away = True
    world.tick(3 * MINUTE)
    unavailable = job.call("GET")
    assert refusal(unavailable) == (503, "storage_unavailable")
    assert unavailable.headers["Retry-After"]
    world.store.away = False
    world.tick(SECOND)
    assert job.runs("kind", "missed_count", "late_cause") == [("catchup", 3, None)]
    assert caplog.messages.count("store unavailable") == 2


def test_an_answer_that_came_during_an_outage_is_not_taken_for_lost():
    world = World(FlakyStore())
    world.on_trigger = lambda _: None
    job = world.job(max_runs=1)
    world.tick(MINUTE)
    world.store.away = True
    world.transport.finish(world.triggers[0], reply())
    world.tick(MINUTE)
    world.store.away = False
    world.tick(SECOND)
    assert job.outcomes() == ["succeeded"]


def test_an_unreadable_record_is_postponed_and_stops_nothing(world, caplog):
    broken, healthy = world.job(), world.job()
    (record,) = world.store.get([("jobs", broken.id)]).values()
    world.store.commit([Change(put=[record._replace(body="{")])])
    world.run(3 * MINUTE)
    assert world.sent("job_id") == [healthy.id] * 3
    assert caplog.messages.count("record postponed") == 3
    assert world.store.get([record.key])[record.key].body == "{"


def test_after_the_clock_is_set_back_nothing_repeats_and_new_work_is_on_time(world, caplog):
    old = world.job(schedule={"cron": "* * * * *"})
    world.run(10 * MINUTE)
    world.clock.set(world.start_ms + 5 * MINUTE)
    old.call("POST", "/pause")
    old.call("POST", "/resume")
    new = world.job(max_runs=1)
    world.run(6 * MINUTE)
    assert old.runs("scheduled_at") == [(world.at(n * MINUTE),) for n in range(1, 12)]
    assert new.runs("scheduled_at", "first_delay_ms") == [(world.at(6 * MINUTE), 0)]
    (warning,) = [record for record in caplog.records if record.message == "clock set back"]
    assert warning.fields == {"by_ms": 5 * MINUTE}


def test_a_full_lane_delays_only_itself_and_misses_nothing():
    world = World(sends_per_host=2)
    world.on_trigger = lambda request: None if "slow" in request.url else reply()
    once = {
        "schedule": {"run_at": world.at(MINUTE)},
        "catchup_policy": "skip",
        "timeout_ms": 30_000,
    }
    slow = [world.job(webhook_url="https://slow.example/", **once) for _ in range(8)]
    quick = world.job(**once)
    world.tick(MINUTE)
    assert quick.runs("first_delay_ms") == [(0,)]
    for batch in range(4):
        hanging = [request for request in world.triggers if "slow" in request.url][2 * batch :]
        assert len(hanging) == 2
        world.tick(25 * SECOND)
        for request in hanging:
            world.transport.finish(request, reply()._replace(duration_ms=25 * SECOND))
        world.tick(100)
    assert [job.runs("kind", "status") for job in slow] == [[("scheduled", "succeeded")]] * 8


def test_what_was_committed_behind_a_lane_that_stalls_uses_no_attempt():
    world = World(sends_per_host=1)
    world.on_trigger = lambda _: reply() if len(world.triggers) != 3 else None
    jobs = [world.job(max_runs=1, timeout_ms=30_000) for _ in range(8)]
    world.tick(MINUTE + 20 * SECOND)
    assert ["scheduled"] in [job.outcomes() for job in jobs if job.runs()]
    world.transport.finish(world.triggers[2], reply())
    world.run(MINUTE)
    assert [job.outcomes() for job in jobs] == [["succeeded"]] * 8


def test_each_attempt_is_logged_without_secrets(world, caplog):
    caplog.set_level(logging.INFO)
    job = world.job(outgoing_auth={"value": "hunter2"})
    world.run(MINUTE)
    assert caplog.messages == ["challenge sent", "trigger sent"]
    logged = repr([record.fields for record in caplog.records])
    assert job.id in logged
    assert not any(secret in logged for secret in ("hunter2", "secret-path", job.secret))


def test_an_answer_waiting_through_a_host_pause_is_not_taken_for_lost(world):
    world.on_trigger = lambda _: None
    job = world.job(max_runs=1)
    world.tick(MINUTE)
    world.transport.finish(world.triggers[0], reply())
    world.clock.advance(20 * SECOND)
    world.tick(SECOND)
    assert job.outcomes() == ["succeeded"]


def test_an_unreadable_heartbeat_is_replaced(world):
    world.job()
    (record,) = world.store.scan("heartbeat", limit=1)
    world.store.commit([Change(put=[record._replace(body="{}")])])
    assert world.status()["status"] == "degraded"
    world.run(MINUTE)
    assert (len(world.triggers), world.status()["status"]) == (1, "ok")


def test_a_clock_set_back_during_the_commit_sends_nothing_early():
    world = World(FlakyStore())
    world.job()
    world.run(MINUTE - 1)
    world.clock.advance(1)

    def set_back():
        world.clock.set(world.clock.now_ms() - 10 * SECOND)
        world.store.before_commit = lambda: None

    world.store.before_commit = set_back
    world.run(MINUTE - 1)
    assert world.sent("sent_at") == [world.at(MINUTE)]


def test_an_outage_is_downtime_for_catch_up():
    world = World(FlakyStore())
    job = world.job(schedule={"run_at": world.at(SECOND)}, catchup_policy="skip")
    world.store.away = True
    world.tick(2 * MINUTE)
    world.store.away = False
    world.tick(SECOND)
    assert job.runs("status") == [("missed",)]


@pytest.mark.parametrize(
    ("limits", "late_ms"),
    [
        ({"MAX_SENDS": 24, "RESERVED_SENDS": 12}, 0),
        ({"MAX_PLANS": 20, "LANE_BACKLOG": 1}, 20 * SECOND),
    ],
)
def test_dead_hosts_cannot_crowd_out_a_healthy_one(monkeypatch, limits, late_ms):
    for name, value in limits.items():
        monkeypatch.setattr(sender if hasattr(sender, name) else agenda, name, value)
    world = World(creates_per_minute=0, sends_per_host=4)
    world.on_trigger = lambda request: None if "dead" in request.url else reply()
    for number in range(80):
        world.job(webhook_url=f"https://dead{number % 8}.example/", timeout_ms=30_000)
    healthy = world.job(schedule={"run_at": world.at(MINUTE + SECOND)})
    world.tick(MINUTE + 25 * SECOND)
    assert healthy.runs()[0]["first_delay_ms"] <= late_ms


def test_finishing_withdraws_what_has_not_left():
    world = World(sends_per_host=1)
    world.on_trigger = lambda _: reply() if len(world.triggers) != 3 else None
    jobs = [world.job(max_runs=1) for _ in range(8)]
    world.tick(MINUTE + 500)
    world.transport.finish(world.triggers[2], reply())
    world.worker.finish()
    assert len(world.triggers) == 3
    world.restart_worker()
    world.run()
    assert [job.outcomes() for job in jobs] == [["succeeded"]] * 8


def test_the_transport_hears_of_a_burst_before_its_instant():
    world, hints = World(sends_per_host=3), []
    for _ in range(5):
        world.job()
    world.transport.prepare = lambda url, connections: hints.append(connections)
    world.run(MINUTE - 1)
    assert (hints, world.triggers) == ([3], [])


def test_a_lane_that_drains_is_claimed_from_again_without_waiting_for_a_poll(monkeypatch):
    monkeypatch.setattr(agenda, "LANE_BACKLOG", 2)
    monkeypatch.setattr(dispatcher, "BATCH_SIZE", 4)
    world = World(sends_per_host=1)
    for _ in range(20):
        world.job()
    world.downtime(MINUTE)
    for _ in range(60):
        world.worker.step()
    assert len(world.triggers) == 20
