import pytest

from agentcron.core.agents.schedules import REMEMBERED_DELETIONS
from agentcron.core.wire import signing
from agentcron.entrypoints.web import create_app
from tests.core.subjects import JobSubject, NamedSubject, new_world
from tests.support.world import WEBHOOK_URL

WEEK_SEC = 7 * 86_400


def test_a_trigger_is_signed_held_by_one_consumer_and_completed(make):
    it = make(inbox=True, steerable=True)
    assert it.take() is None
    it.until(60)
    lease = it.take()
    headers = lease["headers"]
    signed = int(headers["X-Cronjob-Timestamp"]), lease["trigger"]["delivery_id"]
    signature = signing.header_signature(it.secret, *signed, lease["body"].encode())
    assert headers["X-Cronjob-Signature"] == f"v1={signature}"
    assert it.take() is None
    it.complete(lease["trigger"]["complete_url"], next_in_sec=500)
    assert (it.endings(), it.next(), it.world.challenges) == ([("succeeded", None)], 560, [])


def test_a_lease_is_renewed_or_runs_out_and_is_retried(make):
    it = make(inbox=True, every=1000)
    it.until(1000)
    first = it.take(lease_sec=10)
    assert it.post(first["renew_url"], {"lease_sec": 100}).json["lease_expires_at"] == it.at(1100)
    it.until(1099)
    assert it.take() is None
    it.until(1140)
    second = it.take()["trigger"]
    assert (second["attempt"], second["delivery_id"]) == (2, first["trigger"]["delivery_id"])
    assert it.detail()["deliveries"][0]["error"] == "lease_expired"
    assert it.post(first["renew_url"], {}).status_code == 409


def test_renewing_cannot_pass_the_completion_timeout(make):
    it = make(inbox=True, completion_timeout_sec=90)
    it.until(60)
    renewed = it.post(it.take()["renew_url"], {"lease_sec": 3600})
    assert renewed.json["lease_expires_at"] == it.at(150)


def test_a_weekend_asleep_leaves_one_trigger_and_no_lateness(make):
    it = make(inbox=True, every=7200)
    it.until(30 * 7200 + 1800)
    trigger = it.take()["trigger"]
    assert (trigger["run_number"], trigger["attempt"], it.take()) == (1, 1, None)
    assert trigger["scheduled_at"] == it.at(30 * 7200)
    assert (it.runs("first_delay_ms")[-1], it.world.status()["status"]) == ((0,), "ok")


def test_what_nobody_took_counts_toward_nothing():
    it = JobSubject(new_world(), inbox=True, every=7200, max_runs=1)
    it.until(30 * 7200)
    assert it.handle.read("status", "run_count", "consecutive_failures") == ("active", 0, 0)
    assert it.take()
    assert it.handle.read("status", "run_count") == ("completed", 1)


def test_a_trigger_waits_for_seven_days(make):
    it = make(inbox=True, once=100)
    it.until(99 + WEEK_SEC)
    assert it.endings() == [("pending", None)]
    it.until(100 + WEEK_SEC)
    assert (it.endings(), it.take()) == ([("missed", "not_taken")], None)


def test_an_occurrence_during_a_lease_is_skipped(make):
    it = make(inbox=True)
    it.until(60)
    it.take(lease_sec=100)
    it.until(120)
    assert it.endings() == [("pending", None), ("missed", "overlap")]


def test_waiting_triggers_cannot_pass_the_budget(make):
    it = make(inbox=True, max_runs_per_day=1)
    it.run_now()
    it.until(60)
    assert it.take()
    assert it.take() is None


@pytest.mark.parametrize("leaves_by", ["inbox", "webhook"])
def test_waiting_triggers_cannot_pass_max_runs(leaves_by):
    it = JobSubject(new_world(), inbox=True, max_runs=1)
    it.run_now()
    it.until(60)
    if leaves_by == "inbox":
        it.complete(it.take()["complete_url"])
    else:
        it.handle.call("PUT", "/webhook", {"url": WEBHOOK_URL})
    it.until(70)
    assert it.endings() == [("succeeded", None), ("cancelled", "max_runs_reached")]


def test_a_failed_run_can_be_offered_again(make):
    it = make(inbox=True, every=1000, retry_max_attempts=1)
    it.until(1000)
    first = it.take()
    it.complete(first["complete_url"], "failed")
    assert it.retry().status_code == 202
    it.until(1001)
    assert it.take()["trigger"]["delivery_id"] == first["trigger"]["delivery_id"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_switching_to_the_webhook_sends_what_was_waiting(is_deleted):
    it = NamedSubject(new_world(), every=1000)
    assert it.switch("inbox") == {"mode": "inbox"}
    it.until(1500)
    if is_deleted:
        it.delete()
    it.switch("webhook")
    it.until(1501)
    assert (it.fired(), it.world.status()["status"]) == ([1000], "ok")
    assert it.request_trigger({}).status_code == 409


def test_switching_reaches_the_offer_of_a_schedule_deleted_long_before_others():
    it = NamedSubject(new_world(), every=1000)
    it.switch("inbox")
    it.until(1000)
    it.delete()
    for _ in range(REMEMBERED_DELETIONS):
        it.agent.schedule("other").write("DELETE")
    it.switch("webhook")
    it.world.tick(60_000)  # Not `until`, which a worker that spins would never leave.
    assert it.fired() == [1000]


def test_a_halt_empties_the_inbox():
    it = NamedSubject(new_world(), inbox=True)
    it.until(60)
    it.agent.post("halt/")
    assert (it.take(), it.endings()) == (None, [("cancelled", "agent_halted")])


def test_a_long_poll_ends_with_a_trigger_or_its_wait(make, monkeypatch):
    it = make(inbox=True)
    clock = it.world.clock
    assert it.take(wait_sec=30) is None
    assert clock.now_ms() == it.world.start_ms + 30_000
    it.until(58)

    def wait_while_the_worker_runs(duration_ms):
        clock.advance(duration_ms)
        it.world.worker.step()

    monkeypatch.setattr(clock, "wait", wait_while_the_worker_runs)
    assert it.take(wait_sec=30)["trigger"]["sent_at"] == it.at(60)


def test_consumers_beyond_the_limit_are_answered_at_once(make, monkeypatch):
    it, answers = make(inbox=True), []
    it.world.client.app = create_app(it.world.engine, max_waiting=1)

    def another_arrives(duration_ms):
        answers.append(it.request_trigger({"wait_sec": 1}).json)
        it.world.clock.advance(1000)

    monkeypatch.setattr(it.world.clock, "wait", another_arrives)
    for _ in range(2):  # The seat is given back.
        it.take(wait_sec=1)
    assert answers == [{"triggers": [], "retry_after_sec": 1}] * 2


def test_switching_to_the_webhook_keeps_to_the_budget():
    it = NamedSubject(new_world(), every=7000, max_runs_per_day=1)
    it.switch("inbox")
    it.run_now()
    it.until(7000)
    it.switch("webhook")
    it.until(7000 + 86_400)
    assert [it.second(at) for at in it.world.sent("sent_at")] == [7000, 7000 + 86_400]
