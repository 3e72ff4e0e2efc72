"""A receiver that is down, and workers that die."""

import logging
from itertools import pairwise

import pytest

from tests.entrypoints.defaults.kinds import Named, Site, Webhook, of_kinds, pushed_kinds
from tests.support.world import DAY, HOUR, MINUTE, SECOND, reply

webhook_kinds = of_kinds(Webhook, Named)


@pushed_kinds
def test_a_timer_is_delivered_when_its_receiver_is_back(kind):
    it = kind(once_ms=MINUTE)
    it.status = 503
    it.run(16 * MINUTE)
    assert it.state()[0] == "retrying"
    it.status = 200
    it.run(HOUR)
    assert it.statuses() == ["succeeded"]
    assert len({trigger["delivery_id"] for trigger in it.got}) == 1


@pushed_kinds
def test_it_is_tried_for_a_day_and_then_shows_as_failing(kind):
    it = kind(once_ms=MINUTE)
    it.status = 503
    it.run(DAY)
    assert it.statuses() == ["pending"]
    it.run(2 * HOUR)
    assert (it.statuses(), it.state()[0]) == (["failed"], "failing")


@pushed_kinds
def test_the_next_occurrence_ends_the_retries_and_the_run_can_be_sent_again(kind):
    it = kind(cron="0 */6 * * *")
    it.status = 503
    it.run(12 * HOUR - SECOND)
    it.status = 200
    it.run(SECOND)
    assert it.statuses() == ["superseded", "succeeded"]
    it.retry(it.runs()[0])
    it.run()
    assert it.statuses() == ["succeeded", "succeeded"]
    assert it.got[-1]["delivery_id"] == it.got[0]["delivery_id"]


@webhook_kinds
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (reply(None, failure="connection_error"), "pending"),
        (reply(None, failure="dns_error"), "pending"),
        (reply(None, failure="ssrf_blocked"), "pending"),
        (reply(502), "pending"),
        (reply(None, failure="timeout"), "failed"),
        (reply(500), "failed"),
    ],
)
def test_only_a_receiver_that_cannot_have_begun_gets_more_than_five_attempts(kind, answer, status):
    it = kind(once_ms=MINUTE)
    it.site.on_trigger = lambda _: answer
    it.run(HOUR)
    assert (it.statuses(), len(it.site.triggers) > 5) == ([status], status == "pending")


def test_a_webhook_job_of_the_jobs_api_has_five_attempts():
    site = Site()
    job = site.job(schedule={"delay_sec": 5})
    site.on_trigger = lambda _: reply(503)
    site.run(HOUR)
    assert job.runs("status", "attempts") == [("failed", 5)]


def test_a_number_of_attempts_that_is_given_is_kept_to():
    it = Named(once_ms=MINUTE, retry_max_attempts=2)
    it.status = 503
    it.run(HOUR)
    assert (it.statuses(), len(it.got)) == (["failed"], 2)


@webhook_kinds
def test_a_backoff_of_zero_retries_at_once_but_does_not_hammer(kind):
    it = kind(once_ms=MINUTE, retry_max_backoff_sec=0)
    it.status = 503
    it.run(MINUTE)
    assert len(it.got) == 5
    it.run(HOUR)
    assert len(it.got) < 100


def test_a_blocked_address_is_logged_as_a_warning_with_the_cure(caplog):
    it = Webhook(once_ms=MINUTE)
    it.site.on_trigger = lambda _: reply(None, failure="ssrf_blocked")
    with caplog.at_level(logging.INFO, "agentcron"):
        it.run(MINUTE)
    [record] = [record for record in caplog.records if record.message.startswith("trigger")]
    assert (record.levelname, record.message) == ("WARNING", "trigger failed")
    assert "AGENTCRON_ALLOW_NETWORKS" in record.fields["advice"]


@webhook_kinds
def test_a_run_keeps_its_turn_through_worker_deaths_with_a_growing_wait(kind):
    it = kind(once_ms=MINUTE)
    site, left_at_ms = it.site, []

    def die(_):
        left_at_ms.append(site.clock.now_ms())
        raise SystemExit

    site.on_trigger = die
    for _ in range(8):
        with pytest.raises(SystemExit):
            it.run(HOUR)
        it.restart()
    waits_ms = [later - earlier for earlier, later in pairwise(left_at_ms)]
    assert waits_ms == sorted(set(waits_ms))
    assert it.state() == ("retrying", "worker_lost")
    site.on_trigger = lambda _: reply()
    it.run(HOUR)
    assert it.statuses() == ["succeeded"]
