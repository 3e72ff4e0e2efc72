"""A self-paced loop goes on, or says why it does not."""

import pytest

from tests.entrypoints.defaults.kinds import every_kind, pushed_kinds, standalone_kinds
from tests.support.world import DAY, HOUR, MINUTE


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
