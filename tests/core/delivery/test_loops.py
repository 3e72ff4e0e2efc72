"""A one-time job that its own replies arm again."""

import pytest

from tests.core.subjects import JobSubject, NamedSubject, directive, new_world
from tests.support.world import HOUR, reply

LOOP = {"once": 100, "steerable": True}
LONG_LOOP = {**LOOP, "completion_timeout_sec": 3600}
AGAIN = directive(next_in_sec=200)


def test_it_paces_itself_and_ends_when_it_asks_for_no_more(make):
    it = make(**LOOP)
    it.answer(AGAIN, directive(next_in_sec=70), reply())
    it.until(2000)
    assert (it.fired(), it.is_on()) == ([100, 300, 370], False)


def test_it_stays_on_while_its_run_is_open(make):
    it = make(**LONG_LOOP)
    it.answer(reply(202))
    it.until(500)
    assert (it.is_on(), it.next()) == (True, None)
    it.complete(next_in_sec=100)
    assert it.next() == 600


@pytest.mark.parametrize("mishap", [reply(400), directive(next_in_sec="soon")])
def test_it_goes_on_by_its_last_delay(make, mishap):
    it = make(**LOOP)
    it.answer(AGAIN, mishap)
    it.until(700)
    assert it.fired() == [100, 300, 500, 700]


def test_the_rule_for_disabling_stops_it_and_resuming_starts_it():
    it = JobSubject(new_world(), **LOOP)
    it.answer(directive(next_in_sec=7200), reply(400))
    it.until(200_000)
    assert it.handle.read("status", "consecutive_failures") == ("disabled", 20)
    it.resume()
    assert it.next() == 207_200


def test_it_outlives_downtime(make):
    it = make(**LOOP)
    it.answer(AGAIN)
    it.until(100)
    it.world.downtime(5 * HOUR)
    it.world.run()
    assert it.next() == 100 + 5 * 3600 + 200


def test_it_outlives_its_budget(make):
    it = make(**LOOP, max_runs_per_day=1)
    it.answer(directive(next_in_sec=30_000))
    it.until(100_000)
    assert it.fired() == [100, 90_100]


def test_it_outlives_a_pause(make):
    it = make(**LOOP)
    it.answer(AGAIN)
    it.until(100)
    it.pause()
    it.until(1000)
    it.resume()
    it.until(1200)
    assert (it.second(it.world.sent("sent_at")[-1]), it.next()) == (1200, 1400)


def test_it_outlives_work_that_overran_the_time_it_had_asked_for(make):
    it = make(**LONG_LOOP)
    it.answer(directive(202, next_in_sec=200))
    it.until(500)
    it.complete()
    assert (it.endings()[1], it.next()) == (("missed", "overlap"), 700)


def test_it_outlives_a_pause_over_that_time():
    it = JobSubject(new_world(), **LONG_LOOP)
    it.answer(directive(202, next_in_sec=200))
    it.until(100)
    it.pause()
    it.until(500)
    it.resume()
    it.complete()
    assert it.next() == 300  # Overdue, and so it fires now.


def test_a_time_after_ends_at_ends_it(make):
    it = make(**LOOP)
    it.edit(ends_at=it.at(1000))
    it.answer(AGAIN, directive(next_in_sec=5000))
    it.until(6000)
    assert (it.fired(), it.is_on()) == ([100, 300], False)
    assert "ends_at" in it.detail(1)["steering"]["not_applied"]


def test_its_bounds_can_change_while_its_run_is_open(make):
    it = make(**LONG_LOOP)
    it.answer(AGAIN, reply(202))
    it.until(300)
    it.edit(starts_at=it.at(900), ends_at=it.at(9000))
    it.complete(next_in_sec=200)
    assert it.next() == 900


def test_jitter_does_not_move_a_steered_time(make):
    it = make(**LOOP)
    it.answer(AGAIN)
    it.until(100)
    it.edit(jitter_sec=3600)
    it.until(500)
    assert it.fired() == [100, 300, 500]


def test_a_manual_run_neither_ends_nor_moves_it(make):
    it = make(**LOOP)
    it.answer(AGAIN, reply(), reply(400))
    it.until(150)
    it.run_now()
    it.until(300)
    assert (it.fired(), it.next()) == ([100, 150, 300], 500)


def test_its_max_runs_can_be_raised():
    it = JobSubject(new_world(), **LOOP, max_runs=2)
    it.answer(AGAIN)
    it.until(1000)
    assert it.handle.call("PATCH", body={"max_runs": 3}).status_code == 200
    it.until(2000)
    assert it.fired() == [100, 300, 1200]


def test_nothing_overdue_fires_after_a_halt():
    it = NamedSubject(new_world(), **LOOP)
    it.answer(AGAIN)
    it.until(100)
    it.agent.post("halt/")
    it.until(1000)
    it.world.reset(it.agent)
    it.until(2000)
    assert (it.fired(), it.is_on()) == ([100], False)
