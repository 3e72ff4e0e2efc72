"""What the API, readiness and the console say of a job."""

import pytest

from tests.entrypoints.defaults.kinds import (
    Inbox,
    Named,
    Site,
    Webhook,
    accepted,
    every_kind,
    inbox_kinds,
    pushed_kinds,
    standalone_kinds,
)
from tests.support.agents import FRESH
from tests.support.integrations import usable_integration
from tests.support.mcp import tool
from tests.support.world import DAY, HOUR, MINUTE, reply

ALL_IS_WELL = "Nothing is failing"


@pushed_kinds
def test_a_run_that_is_being_retried_is_no_success(kind):
    it = kind(cron="0 * * * *")
    it.run(HOUR)
    assert ALL_IS_WELL in it.site.page().text
    it.status = 503
    it.run(HOUR + 2 * MINUTE)
    assert it.state()[0] == "retrying"
    assert ALL_IS_WELL not in it.site.page().text
    assert "Succeeded 50" in it.site.page().text
    assert "Succeeded 50" in it.page().text


@every_kind
@pytest.mark.parametrize("attempts", [1, 5])
def test_only_a_success_makes_a_broken_job_look_well(kind, attempts):
    it = kind(retry_max_attempts=attempts)
    it.status = 503
    it.run(7 * MINUTE)
    it.pause()
    it.resume()
    assert it.state()[0] in ("failing", "retrying")
    assert ALL_IS_WELL not in it.site.page().text
    it.status = 200
    it.run(3 * MINUTE)
    assert it.state() == ("fine", None)
    assert ALL_IS_WELL in it.site.page().text


@every_kind
def test_a_timer_that_failed_is_listed_for_a_week_from_then(kind):
    it = kind(once_ms=10 * DAY, retry_max_attempts=1)
    it.status = 500
    it.sleep(10 * DAY)
    it.sleep(6 * DAY)
    assert it.state()[0] == "failing"
    assert "Completed" not in it.page().text
    assert ALL_IS_WELL not in it.site.page().text
    it.sleep(2 * DAY)
    assert ALL_IS_WELL in it.site.page().text


@every_kind
def test_a_spent_budget_shows_as_held(kind):
    it = kind(max_runs_per_day=2)
    it.run(11 * MINUTE)
    assert it.state() == ("held", "max_runs_per_day")
    assert "Over budget" in it.page().text


@standalone_kinds
@pytest.mark.parametrize(
    "limit", [{"max_runs_per_day": 2}, {"max_runs": 2}, {"ends_at": "2027-01-01T13:00:00Z"}]
)
def test_the_next_runs_are_those_that_fire(kind, limit):
    it = kind(cron="0 */6 * * *", **limit)
    promised = it.next_runs()
    for _ in range(5):
        it.sleep(6 * HOUR)
    assert promised == it.due()


@every_kind
def test_a_job_past_its_ends_at_is_not_active(kind):
    it = kind(ends_at="2027-01-01T00:07:00Z")
    it.run(8 * MINUTE)
    assert "Completed" in it.page().text
    assert "Active" not in it.page().text


def test_a_halt_shows_as_held():
    it = Named()
    it.agent.post("halt/")
    assert "tick Halted" in it.page().text
    assert "Nothing is coming" in it.page().text


@inbox_kinds
def test_an_inbox_that_nobody_takes_from_says_so_until_somebody_does(kind):
    it = kind(cron="* * * * *")
    it.is_pulling = False
    it.run(10 * MINUTE)
    assert it.state() == ("unattended", "not_taken")
    assert "Nobody is taking it" in it.site.page().text
    it.is_pulling = True
    it.run()
    assert it.state() == ("fine", None)


@inbox_kinds
def test_a_timer_that_nobody_took_shows_as_missed_and_can_be_sent(kind):
    it = kind(once_ms=MINUTE)
    it.is_pulling = False
    it.run(8 * DAY)
    assert it.state() == ("missed", "not_taken")
    assert ALL_IS_WELL not in it.site.page().text
    it.is_pulling = True
    it.retry(it.runs()[0])
    it.run()
    assert (it.due(), it.statuses()) == ([MINUTE], ["succeeded"])


@inbox_kinds
def test_a_consumer_that_is_busy_with_another_trigger_is_not_missing(kind):
    it = kind(once_ms=MINUTE)
    if kind is Inbox:
        it.run_now()
    else:
        accepted(it.agent.call("POST", "run/", key=FRESH))
    it.site.run()
    assert it.take(lease_sec=600)
    it.site.run(9 * MINUTE)
    assert (it.statuses(), it.state()) == (["pending", "pending"], ("fine", None))
    it.site.run(3 * MINUTE)
    assert it.state() == ("unattended", "not_taken")


class Watch(Named):
    def create(self, schedule, fields):
        organization = self.site.authority.organization()
        member = self.site.authority.member(organization)
        self.agent = self.site.api_for(member, organization).live_agent()
        self.integration = usable_integration(self.site.engine, self.agent.id)
        watch = {"integration_id": self.integration.id, "operation_id": "getStatus"}
        self.schedule = self.agent.schedule(expression=schedule["cron"], watch=watch)


class WatchedSite(Site):
    def _receive(self, request):
        return super()._receive(request) if request.method == "POST" else reply(200, {"n": 1})


@pytest.mark.parametrize(
    "take_away",
    [
        lambda integration: integration.bind(enabled=False),
        lambda integration: integration.revoke_grant(),
        lambda integration: integration.publish(selected=["listIssues"]),
    ],
)
def test_a_watch_that_cannot_check_is_failing_before_its_next_check(take_away):
    it = Watch(WatchedSite())
    assert it.state() == ("fine", None)
    take_away(it.integration)
    assert it.state()[0] == "failing"
    assert ALL_IS_WELL not in it.site.page().text


def test_a_watch_is_well_again_after_a_check_that_finds_no_change():
    it = Watch(WatchedSite())
    it.run(5 * MINUTE)
    it.sleep(HOUR)
    assert (len(it.got), it.state()) == (1, ("fine", None))


def test_a_model_can_ask_for_the_condition():
    it = Webhook(once_ms=MINUTE)
    it.status = 400
    it.run(MINUTE)
    told = tool(it.site, "get_condition", job_id=it.job_id, management_token=it.job.token)
    assert (told["state"], told["cause"]) == ("failing", "http_400")
