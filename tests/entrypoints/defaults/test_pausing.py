"""Pausing a job, and deactivating an agent."""

import pytest

from tests.entrypoints.defaults.kinds import (
    Named,
    NamedInbox,
    Site,
    Webhook,
    every_kind,
    of_kinds,
    standalone_kinds,
)
from tests.support.world import DAY, HOUR, MINUTE, SECOND

IN_TEN_MINUTES = {"cronjob": {"next_in_sec": 600}}
agent_kinds = of_kinds(Named, NamedInbox)


@standalone_kinds
@pytest.mark.parametrize("late_ms", [5 * SECOND, 30 * DAY])
def test_a_timer_that_is_resumed_after_its_time_fires_once(kind, late_ms):
    it = kind(once_ms=MINUTE)
    it.pause()
    it.sleep(MINUTE + late_ms)
    assert (it.got, it.state()[0]) == ([], "paused")
    it.resume()
    it.run(10 * MINUTE)
    assert (it.due(), it.statuses()) == ([MINUTE], ["succeeded"])
    assert it.site.status()["status"] == "ok"


def test_a_timer_whose_time_passes_while_it_is_being_verified_fires_once():
    site = Site()
    job = site.pending_job(schedule={"run_at": site.at(MINUTE)})
    site.run(2 * MINUTE)
    job.poll()
    site.run(MINUTE)
    assert len(site.triggers) == 1


@every_kind
def test_a_timetable_is_not_made_up(kind):
    it = kind()
    it.pause()
    it.run(11 * MINUTE)
    it.resume()
    it.run(5 * MINUTE)
    assert it.due() == [15 * MINUTE]


@every_kind
@pytest.mark.parametrize("paused_ms", [MINUTE, DAY])
def test_a_paused_loop_resumes(kind, paused_ms):
    it = kind(once_ms=MINUTE, steerable=True)
    it.body = IN_TEN_MINUTES
    it.run(2 * MINUTE)
    it.pause()
    it.sleep(paused_ms)
    it.resume()
    it.run(19 * MINUTE + 30 * SECOND)
    assert (it.due()[:2], len(it.got)) == ([MINUTE, 11 * MINUTE], 3)


@of_kinds(Webhook, Named)
def test_a_loop_that_is_paused_during_its_run_resumes(kind):
    it = kind(once_ms=MINUTE, steerable=True)
    it.body, answer = IN_TEN_MINUTES, it.site.on_trigger
    it.site.on_trigger = lambda request: it.pause() or answer(request)
    it.run(HOUR)
    it.site.on_trigger = answer
    it.resume()
    it.run(20 * MINUTE)
    assert it.due() == [MINUTE, 70 * MINUTE, 80 * MINUTE]


@agent_kinds
def test_the_retries_of_a_deactivated_agent_wait(kind):
    it = kind(once_ms=MINUTE)
    it.status = 503
    it.run(MINUTE)
    it.agent.post("deactivate/")
    it.run(20 * MINUTE)
    it.sleep(2 * DAY)
    assert (len(it.got), it.statuses()) == (1, ["pending"])
    assert "tick Agent stopped" in it.page().text
    it.status = 200
    it.agent.post("activate/")
    it.run()
    assert (len(it.got), it.statuses()) == (2, ["succeeded"])


def test_so_do_those_of_a_schedule_that_was_deleted():
    it = Named(once_ms=MINUTE)
    it.status = 503
    it.run(MINUTE)
    it.schedule.write("DELETE")
    it.agent.post("deactivate/")
    it.run(HOUR)
    assert len(it.got) == 1


@agent_kinds
def test_a_loop_goes_on_when_its_agent_is_activated(kind):
    it = kind(once_ms=MINUTE, steerable=True)
    it.body = IN_TEN_MINUTES
    it.run(MINUTE)
    it.agent.post("deactivate/")
    it.sleep(HOUR)
    it.agent.post("activate/")
    it.run(11 * MINUTE)
    assert len(it.got) == 3
