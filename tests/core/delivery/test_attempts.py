from random import Random

import pytest

from agentcron.core.delivery.retries import backoff_ms
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.transport import Reply
from tests.support.world import DAY, HOUR, MINUTE, SECOND, reply

HOURLY = {"cron": "@hourly"}


def failure(code):
    return Reply("", 0, failure=code)


@pytest.mark.parametrize(
    ("answer", "attempts"),
    [
        *((reply(status), 3) for status in (408, 429, 500, 503)),
        *((failure(code), 3) for code in ("timeout", "connection_error", "dns_error", "tls_error")),
        *((reply(status), 1) for status in (301, 307, 400, 401, 404)),
        (failure("ssrf_blocked"), 1),
    ],
)
def test_what_is_retried(world, answer, attempts):
    world.on_trigger = lambda _: answer
    job = world.job(max_runs=1, retry_max_attempts=3)
    world.run(HOUR)
    assert job.outcomes() == ["retryable"] * (attempts - 1) + ["failed"]
    assert world.sent("attempt") == list(range(1, attempts + 1))
    assert set(world.sent("delivery_id")) == {job.runs()[0]["delivery_id"]}
    assert job.read("status", "consecutive_failures") == ("completed", 1)


def test_the_detail_shows_the_reply_and_the_waiting_retry(world):
    world.on_trigger = lambda _: reply(500, "é".encode() * 600)
    job = world.job(schedule=HOURLY)
    world.run(HOUR)
    failed, waiting = job.detail()["deliveries"]
    assert (failed["status_code"], failed["response_excerpt"]) == (500, "é" * 512)
    assert (waiting["outcome"], waiting["scheduled_at"]) == ("scheduled", failed["next_attempt_at"])
    assert job.runs("status", "attempts") == [("pending", 1)]


def test_backoff_doubles_with_jitter_up_to_the_cap():
    settings, random = DeliverySettings(retry_base_sec=10, retry_max_backoff_sec=60), Random(0)
    for failures, middle_ms in ((1, 10_000), (2, 20_000), (3, 40_000)):
        waits = [backoff_ms(settings, failures, 0, random) / middle_ms for _ in range(200)]
        assert 0.8 <= min(waits) < 0.85
        assert 1.15 < max(waits) <= 1.2
    assert backoff_ms(settings, 9, 0, random) == 60_000


@pytest.mark.parametrize(
    ("header", "earliest_sec", "latest_sec"),
    [
        ("120", 120, 120),
        ("Fri, 01 Jan 2027 01:05:00 GMT", 300, 300),
        ("9" * 30, 600, 600),
        *((header, 24, 36) for header in ("soon", "-5", "²", "9" * 5000, "1 Jan 99999999999 0:0")),
    ],
)
def test_retry_after(world, header, earliest_sec, latest_sec):
    world.on_trigger = lambda _: reply(429, headers={"retry-after": header})
    job = world.job(schedule=HOURLY, retry_max_backoff_sec=600)
    world.run(HOUR)
    retry_at = job.detail()["deliveries"][0]["next_attempt_at"]
    assert (
        world.at(HOUR + earliest_sec * SECOND) <= retry_at <= world.at(HOUR + latest_sec * SECOND)
    )


def test_410_pauses(world):
    world.on_trigger = lambda _: reply(410)
    job = world.job()
    world.run(HOUR)
    assert job.read("status", "status_reason", "run_count") == ("paused", "webhook_gone_410", 1)


def test_the_next_occurrence_supersedes_a_waiting_retry(world):
    world.on_trigger = lambda _: reply(500 if len(world.triggers) == 1 else 200)
    job = world.job(retry_base_sec=600)
    world.run(2 * MINUTE)
    assert job.runs("status") == [("superseded",), ("succeeded",)]
    assert job.outcomes() == ["retryable", "cancelled"]
    assert job.read("consecutive_failures") == (0,)


def test_a_pause_cancels_a_waiting_retry(world):
    world.on_trigger = lambda _: reply(500)
    job = world.job()
    world.run(MINUTE)
    job.call("POST", "/pause")
    world.run(HOUR)
    assert job.runs("status", "attempts") == [("cancelled", 1)]


@pytest.mark.parametrize(("status", "ending"), [(200, "succeeded"), (500, "cancelled")])
def test_an_attempt_in_flight_at_a_pause_is_recorded(world, status, ending):
    world.on_trigger = lambda _: None
    job = world.job()
    world.tick(MINUTE)
    job.call("POST", "/pause")
    assert job.outcomes() == ["in_flight"]
    world.transport.finish(world.triggers[0], reply(status))
    world.run(HOUR)
    assert job.runs("status", "attempts") == [(ending, 1)]


@pytest.mark.parametrize(("interval_sec", "failures"), [(1800, 49), (7200, 20)])
def test_disabling_takes_20_failures_and_a_day(world, interval_sec, failures):
    world.on_trigger = lambda _: reply(404)
    job = world.job(schedule={"interval_sec": interval_sec})
    world.run(5 * DAY)
    assert job.read("status", "status_reason") == ("disabled", "consecutive_failures")
    assert len(world.triggers) == failures
    resumed = job.call("POST", "/resume").json
    assert (resumed["status"], resumed["consecutive_failures"]) == ("active", 0)


def test_superseded_runs_count_toward_disabling(world):
    world.on_trigger = lambda _: reply(500)
    job = world.job(schedule=HOURLY, retry_base_sec=3600, retry_max_backoff_sec=86_400)
    world.run(5 * DAY)
    assert job.read("status", "run_count") == ("disabled", 25)


def test_a_lost_attempt_is_resent_outside_the_retry_limit(world):
    world.on_trigger = lambda _: None
    job = world.job(schedule=HOURLY, retry_max_attempts=1, timeout_ms=1000)
    world.run(HOUR - SECOND)
    world.tick(SECOND)
    while len(world.triggers) < 5:
        world.restart_worker()
        world.tick(SECOND)
    world.on_trigger = lambda _: reply()
    world.restart_worker()
    world.run(5 * MINUTE)
    assert job.outcomes() == ["lost"] * 5 + ["succeeded"]
    assert len(set(world.sent("delivery_id"))) == 1


def test_a_lost_attempt_is_resent_even_when_a_newer_occurrence_is_due(world):
    world.on_trigger = lambda _: None
    job = world.job()
    world.tick(MINUTE)
    world.on_trigger = lambda _: reply()
    world.downtime(MINUTE)
    world.run()
    assert job.runs("status", "first_delay_ms") == [("succeeded", MINUTE), ("succeeded", 0)]
    assert job.outcomes() == ["lost", "succeeded"]


def test_a_resent_run_gets_no_retry_once_a_newer_one_has_gone(world):
    world.on_trigger = lambda _: None
    job = world.job(max_runs=2)
    world.tick(MINUTE)
    world.on_trigger = lambda request: reply(500 if b'"run_number":1' in request.body else 200)
    world.downtime(MINUTE)
    world.run(HOUR)
    assert job.runs("status", "attempts") == [("superseded", 2), ("succeeded", 1)]


def test_a_410_leaves_a_completed_job_completed(world):
    world.on_trigger = lambda _: reply(410)
    job = world.job(max_runs=1)
    world.run(MINUTE)
    assert job.read("status") == ("completed",)
