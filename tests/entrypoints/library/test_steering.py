from datetime import timedelta
from http import HTTPStatus

import pytest

from agentcron import Refusal
from tests.entrypoints.library.test_scheduler import MINUTE, START, Program

SECOND = timedelta(seconds=1)


@pytest.fixture
def program():
    return Program()


def test_a_delay_counts_once_however_often_the_program_starts(program):
    for _ in range(4):
        scheduler = program.start()
        scheduler.ensure_job("k", {"delay_sec": 90}, handler="work")
        scheduler.advance(MINUTE)
    assert [t["scheduled_at"] for t in program.triggers] == ["2027-01-01T00:01:30.000Z"]


def test_a_handler_paces_a_loop_through_restarts(program):
    def look(trigger):
        program.triggers.append(trigger)
        return {"cronjob": {"next_in_sec": 120, "note": f"after {trigger['run_number']}"}}

    for _ in range(5):
        scheduler = program.start()
        scheduler.handler("work")(look)
        scheduler.ensure_job("k", {"delay_sec": 1}, handler="work", steerable=True)
        scheduler.advance(MINUTE)
        scheduler.stop()
    assert [t["scheduled_at"][14:19] for t in program.triggers] == ["00:01", "02:01", "04:01"]
    assert program.triggers[-1]["previous"]["note"] == "after 2"


def test_a_bound_may_be_a_datetime(program):
    scheduler = program.start()
    scheduler.ensure_job("k", "* * * * *", handler="work", ends_at=START + 2 * MINUTE)
    scheduler.advance(5 * MINUTE)
    assert len(program.triggers) == 2


def test_long_work_completes_with_no_server_or_public_url(program):
    scheduler = program.start()
    scheduler.handler("work")(lambda t: program.triggers.append(t) or HTTPStatus.ACCEPTED)
    options = {"completion_timeout_sec": 3600, "steerable": True}
    scheduler.ensure_job("k", {"delay_sec": 1}, handler="work", **options)
    scheduler.advance(10 * MINUTE)
    assert scheduler.runs("k")[0]["status"] == "pending"
    [trigger] = program.triggers
    done = program.start().complete(trigger["complete_url"], next_at=START + 30 * MINUTE)
    assert done["status"] == "succeeded"
    assert scheduler.job("k")["next_run_at"] == "2027-01-01T00:30:00.000Z"


def test_a_run_on_request_fails_and_is_sent_again(program):
    scheduler = program.start()
    scheduler.handler("work")(lambda trigger: 1 / (trigger["attempt"] - 1))
    scheduler.ensure_job("k", "@daily", handler="work", retry_max_attempts=1)
    run_id = scheduler.run_now("k")["run_id"]
    scheduler.step()
    scheduler.retry_run("k", run_id)
    scheduler.step()
    [run] = scheduler.runs("k")
    assert (run["kind"], run["status"], run["attempts"]) == ("manual", "succeeded", 2)


def test_an_inbox_holds_a_trigger_for_one_taker(program):
    scheduler = program.start(handlers=())
    scheduler.ensure_job("k", {"delay_sec": 1}, inbox=True, payload={"n": 1})
    stored = list(program.store.dump())
    scheduler.ensure_job("k", {"delay_sec": 1}, inbox=True, payload={"n": 1})
    assert list(program.store.dump()) == stored
    scheduler.advance(SECOND)
    trigger = scheduler.take("k", lease_sec=5)
    scheduler.renew(trigger["complete_url"], lease_sec=600)
    scheduler.advance(5 * MINUTE)
    assert (trigger["payload"], scheduler.take("k")) == ({"n": 1}, None)
    assert scheduler.complete(trigger["complete_url"])["counted"]
    with pytest.raises(Refusal, match="lease has ended"):
        scheduler.renew(trigger["complete_url"])


def test_a_job_moves_between_a_handler_and_an_inbox(program):
    scheduler = program.start()
    for destination in {"handler": "work"}, {"inbox": True}:
        scheduler.ensure_job("k", MINUTE, **destination)
        scheduler.advance(MINUTE)
    assert len(program.triggers) == 1
    scheduler.ensure_job("k", MINUTE, handler="work")
    scheduler.step()
    assert len(program.triggers) == 2
