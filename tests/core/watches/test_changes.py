"""When a watch wakes its agent."""

import pytest

from tests.core.subjects import directive
from tests.core.watches.watched import Watched
from tests.support.world import refusal, reply

SUCCEEDED, UNCHANGED = ("succeeded", None), ("cancelled", "unchanged")
SUPERSEDED = "superseded", "next_occurrence_dispatched"


def test_the_first_check_wakes_the_agent_and_then_only_a_change_does():
    it = Watched()
    it.show("A", "A", "A", "B", "B", "A")
    assert it.told() == [{"changed": True, "size_bytes": 3, "value": value} for value in "ABA"]
    assert it.endings() == [SUCCEEDED, UNCHANGED, UNCHANGED, SUCCEEDED, UNCHANGED, SUCCEEDED]
    assert [number for (number,) in it.runs("run_number")] == [1, 0, 0, 2, 0, 3]
    assert [run["check"]["status_code"] for run in it.runs()] == [200, 304, 304, 200, 304, 200]
    assert it.detail(1)["check"] == {
        "result": "unchanged",
        "problem": None,
        "sent_at": it.at(120),
        "duration_ms": 0,
        "status_code": 304,
    }
    assert (it.saved(), it.detail(1)["deliveries"]) == (3, [])


def test_an_etag_goes_only_to_the_url_that_gave_it():
    it = Watched()
    it.show("A", "A")
    it.integration.publish("https://api.example/v3")
    it.show("A", "A")
    assert ["If-None-Match" in check.headers for check in it.world.checks] == [False, True] * 2
    assert it.values() == ["A"]


def test_a_change_whose_trigger_failed_wakes_the_agent_again_even_by_a_304():
    it = Watched(retry_max_attempts=1)
    it.answer(reply(), reply(500), reply())
    it.show("A", "B", "B", "B")
    assert it.values() == ["A", "B", "B"]
    assert it.endings() == [SUCCEEDED, ("failed", "attempts_exhausted"), SUCCEEDED, UNCHANGED]
    assert it.runs()[2]["check"]["status_code"] == 304


def test_a_change_that_was_never_delivered_and_is_undone_wakes_nobody():
    it = Watched(retry_max_attempts=1)
    it.answer(reply(), reply(500), reply())
    it.show("A", "B", "A")
    assert (it.values(), it.endings()[2]) == (["A", "B"], UNCHANGED)
    assert "http_500" in it.agent.check("deliveries")["detail"]


def test_a_waiting_retry_gives_way_to_the_next_check_unless_that_fails():
    it = Watched(retry_base_sec=3000)
    it.answer(reply(), reply(500))
    it.show("A", "B", "B", b"not JSON")
    assert it.endings()[1:3] == [SUPERSEDED, ("pending", None)]
    it.show("A")
    assert (it.endings()[2], it.endings()[4], it.values()) == (SUPERSEDED, UNCHANGED, [*"ABB"])


def test_a_retry_carries_the_value_that_its_run_had():
    it = Watched(retry_max_attempts=1)
    it.answer(reply(500), reply())
    it.show("A", "B")
    assert it.retry(0).status_code == 202
    it.show("B")
    # The agent heard A last, so B is news again.
    assert it.values() == ["A", "B", "A", "B"]


def test_an_inbox_is_offered_a_change_once_and_not_after_it_is_undone():
    it = Watched(inbox=True)
    it.show("A", "A")
    trigger = it.take(lease_sec=600)["trigger"]
    assert (trigger["run_number"], trigger["payload"]["watch"]["value"]) == (1, "A")
    it.show("A")
    it.complete(trigger["complete_url"])
    it.show("B", "A")
    assert it.take() is None
    assert it.endings() == [SUCCEEDED, UNCHANGED, UNCHANGED, SUPERSEDED, UNCHANGED]


def test_a_change_during_long_work_is_missed_and_found_again():
    it = Watched(completion_timeout_sec=600)
    it.answer(reply(202), reply())
    it.show("A", "A", "B")
    it.complete()
    it.show("B")
    assert it.endings() == [SUCCEEDED, UNCHANGED, ("missed", "overlap"), SUCCEEDED]
    assert it.values() == ["A", "B"]


def test_long_work_that_ends_last_is_not_the_last_thing_delivered():
    it = Watched(completion_timeout_sec=600, overlap="allow")
    it.answer(reply(), reply(202), reply())
    it.show("A", "B", "A")
    it.complete(it.world.sent("complete_url")[1])
    it.show("A", "B")
    assert it.values() == ["A", "B", "A", "B"]
    assert it.endings()[3] == UNCHANGED


def test_only_a_wake_up_uses_the_budget():
    it = Watched(max_runs_per_day=2)
    it.show("A", "A", b"", "A", "B", "B", "C")
    assert it.values() == ["A", "B"]
    assert it.endings()[-2:] == [UNCHANGED, ("missed", "max_runs_per_day")]


def test_with_the_budget_spent_a_retry_lasts_until_its_change_is_undone():
    it = Watched(max_runs_per_day=2, retry_base_sec=3000)
    it.answer(reply(), reply(500))
    it.show("A", "B", "C")
    assert it.endings()[1:] == [("pending", None), ("missed", "max_runs_per_day")]
    it.show("A")
    assert it.endings()[1::2] == [SUPERSEDED, UNCHANGED]


def test_a_loop_keeps_its_pace_through_checks_that_wake_nobody():
    it = Watched(once=60, steerable=True)
    it.answer(directive(next_in_sec=120, note="seen A"), reply())
    it.show("A", "A", "A", b"", b"", "B", "B")
    assert [it.second(at) for (at,) in it.runs("scheduled_at")] == [60, 180, 300, 420]
    assert it.values() == ["A", "B"]
    previous = it.world.sent("previous")[1]
    assert (previous["run_number"], previous["status"]) == (1, "succeeded")


def test_run_now_checks_and_wakes_the_agent_whatever_it_finds():
    it = Watched()
    it.show("A")
    assert it.run_now().json["check"]["result"] is None
    it.world.run(1000)
    it.world.document = {"state": "B"}
    it.run_now()
    it.show("B")
    assert [(w["changed"], w["value"]) for w in it.told()[1:]] == [(False, "A"), (True, "B")]
    assert (it.endings()[-1], it.saved()) == (UNCHANGED, 1)


def test_run_now_logs_a_failed_check_which_has_nothing_to_send_again():
    it = Watched()
    it.world.document = b""
    it.run_now()
    it.world.run()
    assert it.endings() == [("failed", "check_not_json")]
    assert refusal(it.retry()) == (409, "invalid_state")


def test_a_halt_drops_the_answer_of_a_check_in_flight():
    it = Watched()
    request = it.hold_check(60)
    it.agent.post("halt/")
    it.release(request)
    it.until(300)
    assert (it.endings(), it.told()) == ([("cancelled", "agent_halted")], [])
    assert len(it.world.checks) == 1


def test_a_disabled_schedule_finishes_its_check_and_remembers_the_value():
    it = Watched()
    request = it.hold_check(60)
    it.edit(enabled=False)
    it.release(request)
    it.show("A", "A")
    it.edit(enabled=True)
    it.show("A")
    assert it.endings() == [SUCCEEDED, UNCHANGED]


def test_changing_the_watch_forgets_the_etag_and_the_value_but_repeating_it_does_not():
    it = Watched()
    it.show("A")
    revision = it.handle.read("revision")
    it.edit(watch=it.watch)
    assert it.handle.read("revision") == revision
    it.show("A")
    it.edit(watch=it.watch | {"operation_id": "listIssues", "parameters": {"project": "p"}})
    it.show("A")
    assert (it.endings(), it.saved()) == ([SUCCEEDED, UNCHANGED, SUCCEEDED], 1)
    assert "If-None-Match" not in it.world.checks[-1].headers


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_trigger_of_the_old_watch_is_no_delivery_for_the_new_one(has_ended):
    it = Watched(completion_timeout_sec=600, overlap="allow")
    it.answer(reply(202), reply())
    it.show("A")
    it.edit(watch=None)
    it.edit(watch=it.watch)
    if has_ended:
        it.complete()
    it.show("A")
    assert it.values() == ["A", "A"]


def test_removing_the_watch_cancels_its_check_and_restores_the_plain_shapes():
    it = Watched()
    request = it.hold_check(60)
    it.edit(watch=None)
    it.release(request)
    it.until(120)
    assert it.endings() == [("cancelled", "watch_changed"), SUCCEEDED]
    shown = [*it.handle.get(), *it.detail(1), *it.world.sent("payload")[0]]
    assert not {"watch", "wakeups_saved", "check"} & set(shown)
