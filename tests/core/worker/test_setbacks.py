"""A step back of hours that no running worker lived through, and a host whose clock stays wrong."""

import json
import zlib
from random import Random

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.core.assembly import open_engine
from agentcron.core.delivery.deadlines import CLAIM_MS
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.maintenance.synchronizing import sync_schedules
from agentcron.core.ports.store import Change
from agentcron.core.stats.setbacks import SILENCE_MS
from agentcron.core.worker import rewinder, worker
from tests.support.owners import OwnerWorld
from tests.support.world import DAY, HOUR, KEY, MINUTE, PUBLIC_URL, SECOND, World, reply

AHEAD_MS = 8 * HOUR
EVERY_FIVE_MINUTES = {"cron": "*/5 * * * *"}


def corrected_while_down(world):
    world.downtime(AHEAD_MS)
    world.run(MINUTE)
    world.clock.set(world.start_ms + MINUTE)
    world.restart_worker()
    world.triggers.clear()


def other_host(world, offset_ms):
    clock = ManualClock()
    clock.set(world.clock.now_ms() + offset_ms)
    cipher, policy = AesGcmCipher([KEY]), world.engine.policy
    engine = open_engine(world.store, clock, cipher, policy, PUBLIC_URL, Random(2))
    return clock, worker.Worker(engine, worker.Outlets(type(world.transport)(world._receive)))


def run_beside(world, host, duration_ms, turn_every_ms=SECOND):
    clock, other = host
    for elapsed_ms in range(0, duration_ms, SECOND):
        clock.advance(SECOND)
        if elapsed_ms % turn_every_ms == 0:
            other.run_until(clock.now_ms())
        world.run(SECOND)


@pytest.mark.parametrize("lifetime_ms", [0, SECOND, 10 * SECOND])
def test_workers_that_keep_dying_make_the_repair_between_them(lifetime_ms):
    world = World()
    world.job(schedule=EVERY_FIVE_MINUTES)
    corrected_while_down(world)
    while world.clock.now_ms() < world.start_ms + 6 * MINUTE:
        world.run(lifetime_ms)
        world.downtime(10 * SECOND)
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE)]


def test_a_rewind_that_is_cut_short_is_made_again(monkeypatch, caplog):
    monkeypatch.setattr(rewinder, "PAGE_SIZE", 1)
    world = World()
    jobs = [world.job(schedule=EVERY_FIVE_MINUTES) for _ in range(3)]
    corrected_while_down(world)
    for _ in range(2 * SILENCE_MS // SECOND):
        if "schedules rewound" not in caplog.messages:
            world.clock.advance(SECOND)
            world.worker.step()
    assert caplog.messages.count("schedules rewound") == 1
    world.restart_worker()
    world.run(5 * MINUTE)
    assert sorted(world.sent("job_id")) == sorted(job.id for job in jobs)


def test_a_worker_that_saw_no_step_repairs_what_a_dead_host_left():
    world = World()
    world.job(schedule=EVERY_FIVE_MINUTES)
    run_beside(world, other_host(world, AHEAD_MS), MINUTE)
    world.triggers.clear()
    world.run(10 * MINUTE)
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE), world.at(10 * MINUTE)]


@pytest.mark.parametrize("offset_ms", [AHEAD_MS, -AHEAD_MS])
def test_a_host_that_stays_wrong_causes_no_rewind_even_after_an_outage(offset_ms, caplog):
    world = World()
    world.job(schedule={"cron": "* * * * *"})
    host = other_host(world, offset_ms)
    for _ in range(3):
        run_beside(world, host, 2 * MINUTE)
        host[0].advance(MINUTE)
        world.downtime(MINUTE)
        world.run()
    sent = world.sent("delivery_id")
    assert len(sent) == len(set(sent)) >= 6
    assert "schedules rewound" not in caplog.messages


def test_rewinds_die_down_beside_a_wrong_host_that_runs_now_and_then(caplog):
    world = World()
    world.job(schedule={"cron": "* * * * *"})
    run_beside(world, other_host(world, AHEAD_MS), 20 * MINUTE, turn_every_ms=2 * MINUTE)
    assert caplog.messages.count("schedules rewound") == 2


def test_jobs_resumed_while_the_clock_was_ahead_and_no_worker_ran_go_on(monkeypatch):
    monkeypatch.setattr(rewinder, "PAGE_SIZE", 2)
    world = World()
    jobs = [world.job(schedule=EVERY_FIVE_MINUTES) for _ in range(3)]
    world.clock.advance(AHEAD_MS)
    for job in jobs:
        job.call("POST", "/pause")
        job.call("POST", "/resume")
    world.clock.set(world.start_ms + MINUTE)
    world.restart_worker()
    world.tick(MINUTE)
    world.run(4 * MINUTE)
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE)] * 3


def test_a_claim_left_by_a_worker_that_was_ahead_and_died_before_it_beat_lapses():
    world = World()
    world.job(schedule={"run_at": world.at(5 * MINUTE)})
    world.tick(MINUTE)
    ahead_ms = world.clock.now_ms() + AHEAD_MS
    assert world.store.claim(due_by_ms=ahead_ms, until_ms=ahead_ms + CLAIM_MS, limit=1)
    world.tick(MINUTE)
    world.run(4 * MINUTE)
    assert world.sent("sent_at") == [world.at(5 * MINUTE)]


def test_jobs_that_rightly_wait_for_hours_are_left_alone():
    world = World()
    world.job(schedule={"cron": "0 9 * * *"})
    world.job(schedule={"interval_sec": 86_400})
    world.job(schedule={"run_at": world.at(AHEAD_MS)}).call("POST", "/pause")
    before = world.store.scan(JOBS.partition(), limit=9)
    world.tick(MINUTE)
    assert world.store.scan(JOBS.partition(), limit=9) == before


def test_a_timer_that_went_off_too_soon_is_put_right_once(caplog):
    world = World()
    world.job(schedule={"run_at": world.at(AHEAD_MS)})
    world.on_trigger = lambda _request: reply(500)
    world.downtime(AHEAD_MS)
    world.run(SECOND)
    world.clock.set(world.start_ms + MINUTE)
    world.tick(MINUTE)
    assert caplog.messages.count("schedules rewound") == 1


def patrol(world):
    for _ in range(2 * rewinder.CHORES_PER_PATROL):
        world.run(SECOND)


@pytest.mark.parametrize("setback_ms", [0, 2 * HOUR])
def test_resent_runs_go_on_taking_turns(setback_ms):
    world = OwnerWorld()
    world.ada.job("daily", {"interval_sec": 86_400}, completion_timeout_sec=7200)
    world.on_trigger = lambda _request: reply(404)
    world.run(4 * DAY + 3 * HOUR)
    world.triggers.clear()
    world.on_trigger = lambda _request: reply(202)
    world.ada.resend()
    world.run(SECOND)
    world.clock.set(world.clock.now_ms() - setback_ms)
    sync_schedules(world.engine)
    patrol(world)
    assert len(world.triggers) == 1


def test_a_wait_that_outlasts_an_edited_backoff_is_no_sign_of_a_wrong_clock():
    world = World()
    job = world.job(schedule={"run_at": world.at(MINUTE)}, retry_max_backoff_sec=86_400)
    world.on_trigger = lambda _request: reply(429, headers={"retry-after": "21600"})
    world.run(2 * MINUTE)
    assert job.call("PATCH", "/settings", {"retry_max_backoff_sec": 3600}).status_code == 200
    patrol(world)
    assert sync_schedules(world.engine) == (1, 0)
    assert len(world.triggers) == 1


def test_a_claim_held_across_a_step_of_an_hour_repeats_nothing():
    world = World()
    world.job(schedule=EVERY_FIVE_MINUTES)
    world.run(65 * MINUTE - 2 * SECOND)
    world.tick(1500)
    world.clock.set(world.clock.now_ms() - HOUR)
    world.tick(15 * SECOND)
    world.run(HOUR)
    assert world.sent("scheduled_at") == [world.at(n * 5 * MINUTE) for n in range(1, 14)]


def test_a_new_jitter_and_a_small_step_repeat_nothing():
    world = World()
    job = world.job(schedule={"cron": "0 * * * *"})
    world.run(61 * MINUTE)
    latest = max(range(3000, 3601), key=lambda sec: zlib.crc32(job.id.encode()) % (sec + 1))
    assert job.call("PATCH", "/settings", {"jitter_sec": latest}).status_code == 200
    world.clock.set(world.clock.now_ms() - 20 * MINUTE)
    patrol(world)
    world.run(90 * MINUTE)
    assert len(world.triggers) == 1


def test_a_job_that_cannot_be_repaired_holds_up_no_other():
    world = World()
    broken, healthy = (world.job(schedule=EVERY_FIVE_MINUTES) for _ in range(2))
    corrected_while_down(world)
    [record] = world.store.get([JOBS.key(broken.id)]).values()
    body = json.loads(record.body)
    body["spec"]["schedule"]["timezone"] = "Mars/Base"
    world.store.commit([Change(put=[record._replace(body=json.dumps(body))])])
    world.run(5 * MINUTE)
    assert world.sent("job_id") == [healthy.id]


def test_an_interval_that_began_while_the_clock_was_ahead_goes_on_after_a_pause():
    world = World()
    job = world.job(schedule=EVERY_FIVE_MINUTES)
    job.call("POST", "/pause")
    world.clock.advance(AHEAD_MS)
    assert job.call("PATCH", "/settings", {"schedule": {"interval_sec": 600}}).status_code == 200
    world.clock.set(world.start_ms + MINUTE)
    job.call("POST", "/resume")
    world.restart_worker()
    patrol(world)
    world.run(10 * MINUTE)
    assert len(world.triggers) == 1


def test_a_resend_put_off_by_a_worker_that_was_ahead_and_never_beat_goes_out(monkeypatch):
    world = World()
    world.job(schedule={"run_at": world.at(SECOND)})
    world.on_trigger = lambda _request: None
    for _ in range(2):
        world.tick(30 * SECOND if world.triggers else 2 * SECOND)
        world.restart_worker()
    assert len(world.triggers) == 2
    clock, ahead = other_host(world, AHEAD_MS)
    monkeypatch.setattr(ahead, "_beat", lambda: None)
    ahead.run_until(clock.now_ms())
    world.on_trigger = lambda _request: reply()
    patrol(world)
    assert len(world.triggers) == 3
