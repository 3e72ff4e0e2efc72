import pytest

from tests.core.subjects import JobSubject, new_world
from tests.support.world import HOUR, MINUTE, reply


@pytest.mark.parametrize("schedule", [{"cron": "*/5 * * * *"}, {"interval_sec": 300}])
@pytest.mark.parametrize("paused", [False, True])
def test_an_edit_just_after_the_correction_does_not_hide_a_job_from_the_rewind(schedule, paused):
    world = new_world()
    world.clock.set(world.start_ms + 8 * HOUR)
    job = world.job(schedule=schedule)
    world.clock.set(world.start_ms)
    assert job.call("PATCH", "/settings", {"timeout_ms": 5000}).status_code == 200
    for action in ("/pause", "/resume") if paused else ():
        assert job.call("POST", action).status_code == 200
    world.run(5 * MINUTE)
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE)]


def test_a_timer_that_was_lost_while_the_clock_was_ahead_waits_for_its_time():
    it = JobSubject(new_world(), once=8 * 3600)
    world = it.world
    it.answer(None, reply())
    world.clock.set(world.start_ms + 8 * HOUR)
    world.tick(2000)
    world.clock.set(world.start_ms)
    world.restart_worker()
    it.until(8 * 3600 - 1)
    assert world.sent("attempt") == [1]
    it.until(8 * 3600)
    assert world.sent("attempt") == [1, 2]


def test_a_retry_that_was_planned_while_the_clock_was_ahead_is_brought_back():
    it = JobSubject(new_world(), once=60, completion_timeout_sec=600)
    world = it.world
    it.answer(reply(202), reply())
    it.until(60)
    world.clock.set(world.start_ms + 8 * HOUR)
    world.run()
    world.clock.set(world.start_ms + 2 * MINUTE)
    it.until(180)
    assert it.runs("status") == [("succeeded",)]
