"""A machine that slept through an occurrence."""

import pytest

from tests.entrypoints.defaults.kinds import Site, every_kind, standalone_kinds
from tests.support.world import DAY, HOUR, MINUTE


@every_kind
@pytest.mark.parametrize("timing", [{"cron": "0 9 1 * *"}, {"once_ms": 9 * HOUR}])
@pytest.mark.parametrize("late_ms", [90 * MINUTE, 7 * DAY])
def test_it_fires_once_up_to_a_week_late(kind, timing, late_ms):
    it = kind(**timing)
    it.run()
    it.sleep(9 * HOUR + late_ms)
    it.run(10 * MINUTE)
    assert (it.due(), it.statuses()) == ([9 * HOUR], ["succeeded"])


@every_kind
def test_one_late_run_stands_for_all_and_the_timetable_goes_on(kind):
    it = kind(cron="0 9 * * *")
    it.sleep(3 * DAY + 9 * HOUR - MINUTE)
    assert len(it.got) == 1
    it.run(MINUTE)
    assert (it.due()[1:], it.state()) == ([3 * DAY + 9 * HOUR], ("fine", None))


def test_a_webhook_job_of_the_jobs_api_keeps_its_published_defaults():
    site = Site()
    job = site.job(schedule={"cron": "0 9 * * *"})
    site.downtime(10 * HOUR + 30 * MINUTE)
    site.run()
    assert job.read("catchup_window_sec", "retry_max_attempts", "timeout_ms") == (3600, 5, 10_000)
    assert (job.runs("status"), "retry_away_sec" in job.read()) == ([("missed",)], False)


@standalone_kinds
def test_a_timer_past_the_week_shows_as_missed_and_can_be_sent(kind):
    it = kind(once_ms=HOUR)
    it.sleep(8 * DAY)
    assert (it.got, it.state()) == ([], ("missed", "outside_catchup_window"))
    assert "An occurrence was missed" in it.page().text
    it.retry(it.runs()[0])
    it.run()
    assert (it.due(), it.statuses(), it.state()[0]) == ([HOUR], ["succeeded"], "finished")


@standalone_kinds
def test_a_miss_degrades_the_service_for_an_hour_from_when_it_is_found(kind):
    it = kind(once_ms=HOUR)
    it.sleep(8 * DAY)
    assert it.site.status()["degraded_reasons"] == ["missed"]
    it.sleep(HOUR + 2 * MINUTE)
    assert it.site.status()["status"] == "ok"
