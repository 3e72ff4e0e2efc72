import pytest
from msgspec.structs import replace

from agentcron.core.base.instants import format_instant
from agentcron.core.delivery.deadlines import CLAIM_MS
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.maintenance import synchronizing
from agentcron.core.maintenance.synchronizing import sync_schedules
from agentcron.core.ports.store import Change
from tests.support.world import DAY, HOUR, MINUTE, SECOND, World


@pytest.fixture
def world():
    """It is 01:00 UTC."""
    world = World()
    world.clock.advance(DAY - world.clock.now_ms() % DAY + HOUR)
    world.restart_worker()
    return world


def at_nine(world):
    return world.job(schedule={"cron": "0 9 * * *", "timezone": "UTC"})


def move_zone(world, job, hours_east):
    """As new zone data would: the schedule's points move, and the stored times do not."""

    def write(tx):
        stored = tx.get(JOBS, job.id)
        stored.spec.schedule = replace(stored.spec.schedule, timezone=f"Etc/GMT{-hours_east:+}")
        save_job(tx, stored)

    world.engine.transact(write)


def next_time(job):
    return job.read("next_run_at")[0][11:16]


def test_it_writes_nothing_when_all_is_right(world, monkeypatch):
    monkeypatch.setattr(synchronizing, "PAGE_SIZE", 2)
    at_nine(world)
    at_nine(world).call("POST", "/pause")
    world.job(schedule={"interval_sec": 3600})
    world.job(schedule={"run_at": format_instant(world.clock.now_ms() + HOUR)})
    world.pending_job()
    before = set(world.store.dump())
    assert sync_schedules(world.engine) == (5, 0)
    assert set(world.store.dump()) == before


@pytest.mark.parametrize(("hours_east", "expected"), [(1, "08:00"), (-1, "10:00")])
def test_an_occurrence_moves_with_its_zone(world, hours_east, expected):
    job = at_nine(world)
    move_zone(world, job, hours_east)
    assert sync_schedules(world.engine) == (1, 1)
    assert next_time(job) == expected
    assert sync_schedules(world.engine) == (1, 0)


def test_an_occurrence_that_moved_into_the_past_still_fires(world):
    job = at_nine(world)
    world.downtime(7 * HOUR + MINUTE)
    move_zone(world, job, 1)
    sync_schedules(world.engine)
    world.run(SECOND)
    assert len(world.triggers) == 1
    assert next_time(job) == "08:00"


def test_an_occurrence_that_has_fired_does_not_fire_again_at_its_new_time(world):
    job = at_nine(world)
    world.downtime(8 * HOUR - MINUTE)
    world.run(2 * MINUTE)
    move_zone(world, job, -1)
    sync_schedules(world.engine)
    tomorrow_at_ten_ms = world.clock.now_ms() + DAY + 59 * MINUTE
    assert job.read("run_count", "next_run_at") == (1, format_instant(tomorrow_at_ten_ms))


def test_an_occurrence_that_is_due_stays_due(world):
    job = at_nine(world)
    world.downtime(8 * HOUR + MINUTE)
    move_zone(world, job, -1)
    assert sync_schedules(world.engine) == (1, 0)
    assert next_time(job) == "09:00"


@pytest.mark.parametrize("wake_at_ms", [None, 2**45])
def test_a_lost_wake_time_comes_back(world, wake_at_ms):
    key = JOBS.key(world.job().id)
    world.store.commit([Change(put=[world.store.get([key])[key]._replace(wake_at_ms=wake_at_ms)])])
    world.run(MINUTE + SECOND)
    assert not world.triggers
    assert sync_schedules(world.engine) == (1, 1)
    world.run(SECOND)
    assert len(world.triggers) == 1


def test_a_claim_is_left_to_its_worker(world):
    world.job()
    world.downtime(MINUTE - SECOND)
    now_ms = world.clock.now_ms()
    assert world.store.claim(due_by_ms=now_ms + SECOND, until_ms=now_ms + CLAIM_MS, limit=1)
    assert sync_schedules(world.engine) == (1, 0)


def test_a_change_made_while_it_runs_is_kept(world, monkeypatch):
    paused, edited = at_nine(world), at_nine(world)
    for job in (paused, edited):
        move_zone(world, job, 1)
    scan = world.store.scan

    def scan_then_race(*args, **options):
        monkeypatch.undo()
        page = scan(*args, **options)
        paused.call("POST", "/pause")
        edited.call("PATCH", body={"max_runs": 7})
        return page

    monkeypatch.setattr(world.store, "scan", scan_then_race)
    assert sync_schedules(world.engine) == (2, 1)
    assert paused.read("status", "next_run_at") == ("paused", None)
    assert (edited.read("max_runs"), next_time(edited)) == ((7,), "08:00")
