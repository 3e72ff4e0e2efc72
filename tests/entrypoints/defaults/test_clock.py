"""A clock that is set back."""

import pytest

from tests.entrypoints.defaults.kinds import Named, Site, every_kind, pushed_kinds
from tests.support.world import HOUR, MINUTE


def go_ahead_for_a_minute(it, ahead_ms):
    clock = it.site.clock
    clock.set(clock.now_ms() + ahead_ms)
    it.run()
    it.run(MINUTE)
    clock.set(clock.now_ms() - ahead_ms)
    it.got.clear()


@every_kind
@pytest.mark.parametrize("restarts", [False, True])
def test_after_a_large_step_back_the_timetable_goes_on_from_the_corrected_time(kind, restarts):
    it = kind()
    it.run(6 * MINUTE)
    go_ahead_for_a_minute(it, 8 * HOUR)
    if restarts:
        it.restart()
    it.run(10 * MINUTE)
    assert it.due() == [10 * MINUTE, 15 * MINUTE]
    assert (it.state(), it.site.status()["scheduler"]["state"]) == (("fine", None), "ok")


@every_kind
def test_after_a_small_one_nothing_fires_twice(kind):
    it = kind()
    it.run(6 * MINUTE)
    go_ahead_for_a_minute(it, 30 * MINUTE)
    it.run(35 * MINUTE)
    assert it.due() == [40 * MINUTE]


@every_kind
def test_a_loop_keeps_its_pace(kind):
    it = kind(once_ms=MINUTE, steerable=True)
    it.body = {"cronjob": {"next_in_sec": 600}}
    it.run(MINUTE)
    go_ahead_for_a_minute(it, 8 * HOUR)
    it.run(21 * MINUTE)
    assert it.due() == [12 * MINUTE, 22 * MINUTE]


@pushed_kinds
def test_a_retry_does_not_wait_for_the_wrong_time(kind):
    it = kind(once_ms=MINUTE)
    it.status = 503
    it.run(MINUTE)
    go_ahead_for_a_minute(it, 8 * HOUR)
    it.status = 200
    it.run(10 * MINUTE)
    assert it.statuses() == ["succeeded"]


@every_kind
def test_a_timer_that_has_fired_stays_fired(kind):
    it = kind(once_ms=10 * MINUTE)
    go_ahead_for_a_minute(it, 8 * HOUR)
    it.run(20 * MINUTE)
    assert (it.got, it.statuses()) == ([], ["succeeded"])


def test_intervals_go_on():
    site = Site()
    it = Named(site, cron="@every 5m")
    site.job(schedule={"interval_sec": 300})
    it.run(6 * MINUTE)
    go_ahead_for_a_minute(it, 8 * HOUR)
    it.run(10 * MINUTE)
    assert sorted(it.due()) == [10 * MINUTE, 12 * MINUTE, 15 * MINUTE, 17 * MINUTE]
