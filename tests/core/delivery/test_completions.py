import json

import pytest

from agentcron.core.stats.totals import read_totals
from tests.core.subjects import JobSubject, new_world
from tests.support.world import reply


@pytest.fixture
def it(make):
    """Its first run was accepted at 1000, and times out at 1100."""
    it = make(every=1000, steerable=True, completion_timeout_sec=100)
    it.answer(reply(202))
    it.until(1000)
    return it


def attempts(it):
    return [(each["outcome"], each["error"]) for each in it.detail()["deliveries"]]


def test_a_202_is_pending_until_it_is_completed_and_a_repeat_changes_nothing(it):
    assert it.endings() == [("pending", None)]
    assert it.complete(next_in_sec=500)["counted"]
    assert not it.complete(next_in_sec=900)["counted"]
    assert not it.complete(status="failed")["counted"]
    assert (it.endings(), it.next()) == ([("succeeded", None)], 1500)


def test_a_202_is_plain_success_without_the_option(make):
    it = make()
    it.answer(reply(202))
    it.until(60)
    assert (it.endings(), it.world.sent("complete_url")) == ([("succeeded", None)], [None])


@pytest.mark.parametrize(("status", "first"), [("succeeded", "succeeded"), ("failed", "retryable")])
def test_it_may_arrive_before_the_202(make, status, first):
    it = make(completion_timeout_sec=100)

    def finish_at_once(request):
        it.complete(json.loads(request.body)["complete_url"], status)
        return reply(202)

    it.world.on_trigger = finish_at_once
    it.until(61)
    assert attempts(it)[0][0] == first


def test_silence_and_failure_are_retried_each_with_a_url_of_its_own(it):
    it.until(1140)
    it.complete(status="failed")
    it.until(1215)
    assert attempts(it) == [
        ("retryable", "completion_timeout"),
        ("retryable", "reported_failed"),
        ("in_flight", None),
    ]
    assert len(set(it.world.sent("complete_url"))) == 3


def test_from_a_closed_attempt_only_success_counts(it):
    it.until(1140)
    first, second = it.world.sent("complete_url")
    assert not it.complete(first, "failed", stop=True)["counted"]
    assert it.complete(first)["counted"]
    assert not it.complete(second, "failed")["counted"]
    assert ([outcome for outcome, _ in attempts(it)], it.is_on()) == (
        ["succeeded", "cancelled"],
        True,
    )


def test_and_only_while_the_run_is_open(it):
    it.edit(retry_max_attempts=1)
    it.until(1100)
    assert not it.complete()["counted"]
    assert it.endings() == [("failed", "attempts_exhausted")]


def test_a_late_success_that_stops_the_job_ends_its_run_once(it):
    it.until(1101)
    it.complete(stop=True)
    totals = it.world.engine.transact(read_totals)
    assert (totals.runs("succeeded"), totals.runs("cancelled"), it.is_on()) == (1, 0, False)


def test_a_directive_applies_once_however_often_its_run_is_retried(it):
    it.complete(status="failed", next_in_sec=500)
    it.until(1040)
    assert "only once" in it.complete(next_in_sec=500)["steering"]["not_applied"]
    assert it.next() == 1500


def test_a_malformed_directive_does_not_undo_the_report(it):
    done = it.complete(next_at=[1], note=7)
    assert (done["status"], bool(done["steering"]["not_applied"])) == ("succeeded", True)


def test_null_steering_fields_are_no_directive(it):
    assert "steering" not in it.complete(next_at=None, note=None)


def test_bad_requests_are_refused(it):
    url = it.world.sent("complete_url")[0]
    for wrong in url[:-1], url.replace(".1.", ".2."), url + "é", url.rpartition("/")[0] + "/x":
        assert it.post(wrong, {"status": "succeeded"}).status_code == 404
    for body in {}, {"status": "done"}, [], b"{":
        assert it.post(url, body).status_code == 400
    assert it.post(f"{url}/renew", {}).status_code == 409
    assert it.endings() == [("pending", None)]


@pytest.mark.parametrize(
    ("overlap", "second"), [({}, ("missed", "overlap")), ({"overlap": "allow"}, ("pending", None))]
)
def test_overlap_is_skipped_or_allowed_and_never_supersedes(make, overlap, second):
    it = make(completion_timeout_sec=50, retry_base_sec=600, **overlap)
    it.answer(reply(202))
    it.until(120)
    assert it.endings() == [("pending", None), second]
    assert it.world.status()["status"] == "ok"


def test_an_older_run_cannot_undo_a_newer_ones_directive(make):
    it = make(steerable=True, completion_timeout_sec=600, overlap="allow")
    it.answer(reply(202))
    it.until(120)
    older, newer = it.world.sent("complete_url")
    it.complete(newer, next_in_sec=100, note="new")
    it.complete(older, next_in_sec=900, note="old")
    it.until(220)
    assert it.world.sent("previous")[-1]["note"] == "new"


def test_work_that_times_out_in_a_pause_is_not_sent_again():
    it = JobSubject(new_world(), completion_timeout_sec=100)
    it.answer(reply(202))
    it.until(60)
    it.pause()
    it.until(600)
    assert (it.endings(), len(it.world.triggers)) == ([("cancelled", "job_paused")], 1)


def test_a_failure_reported_to_a_slow_clock_is_not_retried_early(it):
    it.world.clock.set(it.world.start_ms + 900_000)
    it.complete(status="failed")
    assert it.detail()["deliveries"][1]["scheduled_at"] == it.at(1000)
