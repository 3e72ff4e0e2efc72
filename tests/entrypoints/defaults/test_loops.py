"""A self-paced loop goes on, or says why it does not."""

import pytest

from tests.entrypoints.defaults.kinds import (
    Named,
    Webhook,
    accepted,
    every_kind,
    pushed_kinds,
    standalone_kinds,
)
from tests.support.world import DAY, HOUR, MINUTE, refusal


def loop(kind, **fields):
    return kind(once_ms=MINUTE, steerable=True, **fields)


@every_kind
def test_it_goes_on_after_a_first_run_that_fails(kind):
    it = loop(kind, retry_max_attempts=1)
    it.status = 400
    it.run(MINUTE)
    assert it.state()[0] == "failing"
    it.status, it.body = 200, {"cronjob": {"next_in_sec": 600}}
    it.run(71 * MINUTE)
    assert (it.due(), it.state()) == ([MINUTE, 61 * MINUTE, 71 * MINUTE], ("fine", None))


@standalone_kinds
def test_it_goes_on_after_a_first_run_that_is_missed(kind):
    it = loop(kind)
    it.sleep(8 * DAY)
    assert (it.state()[0], it.next_runs()) == ("missed", [8 * DAY + HOUR])


@every_kind
@pytest.mark.parametrize("delay", ["600", " 600.0 "])
def test_a_number_in_quotes_is_the_number(kind, delay):
    it = loop(kind)
    it.body = {"cronjob": {"next_in_sec": delay}}
    it.run(12 * MINUTE)
    assert it.due() == [MINUTE, 11 * MINUTE]


@pushed_kinds
def test_a_directive_at_the_end_of_a_long_reply_is_followed(kind):
    it = loop(kind)
    it.body = {"answer": "x" * 70_000, "cronjob": {"next_in_sec": 600}}
    it.run(12 * MINUTE)
    assert it.due() == [MINUTE, 11 * MINUTE]


@pushed_kinds
@pytest.mark.parametrize(
    "body", [{"cronjob": {"next_in_sec": "soon"}}, {"next_in_sec": 5}, {"answer": "x" * 300_000}]
)
def test_a_reply_that_cannot_be_read_shows_as_failing_and_the_loop_goes_on(kind, body):
    it = loop(kind)
    it.body = body
    it.run(62 * MINUTE)
    assert (it.due(), it.state()) == ([MINUTE, 61 * MINUTE], ("failing", "unreadable_directive"))


@every_kind
@pytest.mark.parametrize("last_word", [{}, {"cronjob": {"stop": True}}])
def test_it_ends_when_a_run_asks_for_no_more(kind, last_word):
    it = loop(kind)
    it.body = {"cronjob": {"next_in_sec": 600}}
    it.run(MINUTE)
    it.body = last_word
    it.run(11 * MINUTE)
    it.sleep(DAY)
    assert it.due() == [MINUTE, 11 * MINUTE]


def overdue_named_loop():
    """Its second run was due at minute 11, and no worker has looked by minute 15."""
    it = loop(Named)
    it.body = {"cronjob": {"next_in_sec": 600}}
    it.run(MINUTE)
    it.site.clock.advance(14 * MINUTE)
    return it


@pytest.mark.parametrize(
    ("bound", "at_ms", "next_ms"), [("ends_at", DAY, 25 * MINUTE), ("starts_at", HOUR, HOUR)]
)
def test_new_bounds_log_what_was_overdue_and_the_loop_goes_on(bound, at_ms, next_ms):
    it = overdue_named_loop()
    accepted(it.schedule.patch(**{bound: it.site.at(at_ms)}))
    it.run(next_ms - 15 * MINUTE)
    assert it.due() == [MINUTE, next_ms]
    assert [run["final_reason"] for run in it.runs()] == [None, "schedule_changed", None]


def test_bounds_that_leave_an_overdue_loop_no_time_change_nothing():
    it = overdue_named_loop()
    assert refusal(it.schedule.patch(ends_at=it.site.at(20 * MINUTE)))[0] == 400
    it.run()
    assert it.due() == [MINUTE, 11 * MINUTE]


@pytest.mark.parametrize(
    ("max_runs", "due_after"), [(1, [71 * MINUTE]), (2, [11 * MINUTE, 71 * MINUTE])]
)
def test_a_higher_max_runs_restarts_a_loop_with_any_run_that_it_is_owed(max_runs, due_after):
    """The run that reaches the limit sets no time, but one before it may have."""
    it = loop(Webhook, max_runs=max_runs)
    it.body = {"cronjob": {"next_in_sec": 600}}
    it.run(MINUTE)
    if max_runs == 2:
        it.run_now()
        it.run()
    it.sleep(HOUR)
    assert it.job.read("status", "status_reason") == ("completed", "max_runs_reached")
    accepted(it.job.call("PATCH", body={"max_runs": 5}))
    it.run(10 * MINUTE)
    assert it.due()[max_runs:] == due_after
