from agentcron.core.management.requested_runs import PER_MINUTE
from tests.core.subjects import JobSubject, NamedSubject, new_world
from tests.support.world import refusal, reply


def test_a_manual_run_leaves_the_timetable_alone(make):
    it = make()
    it.until(30)
    started = it.run_now()
    assert (started.status_code, started.json["kind"]) == (202, "manual")
    it.until(120)
    assert it.fired() == [30, 60, 120]


def test_it_supersedes_nothing_and_nothing_supersedes_it(make):
    it = make(retry_base_sec=600)
    it.answer(reply(500))
    it.until(70)
    it.run_now()
    it.until(71)
    assert it.runs("status") == [("pending",), ("pending",)]
    it.until(120)
    assert it.runs("status") == [("superseded",), ("pending",), ("pending",)]


def test_it_counts_toward_max_runs_and_a_completed_job_refuses():
    it = JobSubject(new_world(), max_runs=1)
    it.run_now()
    it.until(120)
    assert (it.fired(), refusal(it.run_now())) == ([0], (409, "invalid_state"))


def test_a_halted_agent_refuses():
    it = NamedSubject(new_world())
    it.answer(reply(400))
    it.until(60)
    it.agent.post("halt/")
    refused = it.run_now(), it.retry(), it.agent.call("POST", "run/")
    assert [result.status_code for result in refused] == [409] * 3


def test_a_retry_keeps_the_delivery_id_and_needs_a_failed_run(make):
    it = make()
    it.answer(reply(400), reply())
    it.until(70)
    assert (it.retry().status_code, it.retry().status_code) == (202, 409)
    it.until(71)
    assert (len(set(it.world.sent("delivery_id"))), it.world.sent("attempt")) == (1, [1, 2])
    assert (it.endings(), it.retry().status_code) == ([("succeeded", None)], 409)


def test_statistics_count_a_retried_run_once():
    it = JobSubject(new_world())
    it.answer(reply(400), reply())
    it.until(70)
    it.retry()
    it.until(71)
    stats = it.handle.call("GET", "/stats").json
    assert (stats["runs"], stats["success_rate"], stats["on_time_rate"]) == (1, 1, 1)


def test_retrying_a_run_that_had_no_webhook_is_not_lateness():
    it = NamedSubject(new_world(), every=1000)
    it.agent.call("DELETE", "webhook/")
    it.until(1500)
    it.agent.connect()
    it.retry()
    it.until(1501)
    assert it.runs("status", "first_delay_ms") == [("succeeded", 0)]
    assert it.world.status()["status"] == "ok"


def test_both_are_rate_limited(make):
    it = make()
    it.answer(reply(400))
    assert {it.run_now().status_code for _ in range(PER_MINUTE)} == {202}
    it.until(1)
    assert (it.run_now().status_code, it.retry().status_code) == (429, 429)


def test_a_retry_asked_of_a_slow_clock_is_not_early(make):
    it = make()
    it.answer(reply(400))
    it.until(60)
    it.world.clock.set(it.world.start_ms + 55_000)
    assert it.retry().json["deliveries"][1]["scheduled_at"] == it.at(60)
