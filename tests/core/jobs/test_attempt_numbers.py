from tests.support.world import reply


def test_a_superseded_run_that_is_sent_again_skips_no_attempt(make):
    it = make(retry_base_sec=600)
    it.answer(reply(500), reply())
    it.until(120)
    assert it.runs("status") == [("superseded",), ("succeeded",)]
    assert it.retry().status_code == 202
    it.until(121)
    assert it.world.sent("attempt") == [1, 1, 2]


def test_a_trigger_that_nobody_took_is_sent_again_as_its_first_attempt(make):
    it = make(inbox=True)
    it.until(120)
    assert it.retry().status_code == 202
    it.until(121)
    trigger = it.take()["trigger"]
    assert (it.second(trigger["scheduled_at"]), trigger["attempt"]) == (60, 1)
