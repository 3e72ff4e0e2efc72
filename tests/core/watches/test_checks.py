"""A watch's request, and what it makes of the reply."""

import json
import logging

import pytest

from agentcron.core.jobs.endpoints import lane_of
from agentcron.core.ports.store import Record
from agentcron.core.watches.json_values import MAX_REPLY_BYTES, MAX_VALUE_BYTES
from agentcron.core.wire.receiving import verify_by_header, verify_in_body
from agentcron.core.wire.urls import parse_url
from tests.core.watches.watched import Watched, WatchWorld
from tests.support.integrations import BASE_URL, TOKEN
from tests.support.world import reply


def test_the_request_has_the_parameters_and_the_credential_and_nothing_of_the_job():
    it = Watched(timeout_ms=2000)
    parameters = {"project": "a/b", "q": "x&y=z", "limit": 5}
    it.edit(watch=it.watch | {"operation_id": "listIssues", "parameters": parameters})
    it.show("A")
    [request] = it.world.checks
    assert request.url == f"{BASE_URL}/projects/a%2Fb/issues?q=x%26y%3Dz&limit=5"
    assert (request.body, request.timeout_ms) == (b"", 2000)
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert set(request.headers) == {"Authorization", "Accept", "User-Agent"}


@pytest.mark.parametrize(
    ("first", "second", "wakes"),
    [
        (b'{"a":1,"b":[2]}', b'\xef\xbb\xbf {\r\n "b": [2.0], "\\u0061": 1e0\r\n}\n', False),
        (b"[1,2]", b"[2,1]", True),
        (b"9007199254740992", b"9007199254740993", True),
        (b"1", b"true", True),
        (b"null", b'"null"', True),
        (b"0.10", b"0.1", False),
    ],
)
def test_values_are_compared_as_json(first, second, wakes):
    it = Watched(select="")
    it.show(first, second)
    assert it.values() == [json.loads(first), json.loads(second)][: 1 + wakes]


@pytest.mark.parametrize(
    ("select", "value"),
    [("/a~1b/1/~01", "found"), ("/", "blank"), ("/0", None), ("/é ", 1), ("/a~1b/0", [])],
)
def test_select_is_a_json_pointer(select, value):
    it = Watched(select=select)
    document = {"a/b": [[], {"~1": "found"}], "": "blank", "0": None, "é ": 1}
    it.show(*(json.dumps(document | {"now": now}).encode() for now in (1, 2)))
    assert it.values() == [value]


@pytest.mark.parametrize("missing", ["/list/1", "/list/-", "/list/00", "/list/0/a", "/List"])
def test_a_missing_target_is_named(missing):
    it = Watched(select=f"{missing}/more")
    it.show(b'{"list": ["a"]}')
    assert it.endings() == [("failed", "check_target_missing")]
    assert it.detail()["check"]["problem"] == f"The reply has nothing at {missing}."


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(500), "http_500"),
        (reply(302, headers={"location": "/elsewhere"}), "http_302"),
        (reply(304), "http_304"),
        (reply(None, failure="timeout"), "timeout"),
        (reply(204), "not_json"),
        (reply(200, b"<html>"), "not_json"),
        (reply(200, b'"\xff"'), "not_json"),
        (reply(200, b'"\\ud800"'), "not_json"),
        (reply(200, b"1e999"), "not_json"),
        (reply(200, b"[" * 500_000), "not_json"),
        (reply(200, b"12", headers={"content-length": "5"}), "invalid_response"),
        (reply(200, b"1" + b" " * MAX_REPLY_BYTES), "reply_too_large"),
    ],
)
def test_a_failed_check_wakes_nobody_and_shows_in_readiness_until_one_succeeds(answer, cause):
    it = Watched(select="")
    it.world.on_check = lambda _: answer
    it.until(120)
    assert (it.endings(), it.told()) == ([("failed", f"check_{cause}")] * 2, [])
    assert (it.runs("run_number", "attempts"), it.saved()) == ([(0, 0)] * 2, 0)
    detail = it.agent.check("deliveries")["detail"]
    assert detail == f"tick: failing, with check_{cause}."
    it.world.on_check = it.world.serve
    it.answer(reply(503))
    it.show("A")
    assert it.agent.check("deliveries")["detail"] == "tick: retrying, with http_503."


def test_slow_unchanged_and_failed_checks_are_neither_late_nor_missed():
    it = Watched()
    request = it.hold_check(60)
    it.world.tick(8000)
    it.release(request)
    it.show("A", b"", b"")
    assert (it.world.sent("sent_at"), it.runs()[0]["first_delay_ms"]) == ([it.at(68)], 0)
    stats = it.agent.get("stats/")
    assert (stats["late"]["count"], stats["by_status"]["missed"], stats["runs"]) == (0, 0, 4)
    assert it.world.status()["status"] == "ok"


def test_the_binding_is_read_at_every_check():
    it = Watched()
    it.show("A")
    it.until(119)  # The worker has already decided on the next check.
    it.integration.revoke_grant()
    it.show("B")
    assert (it.endings()[1], len(it.world.checks)) == (
        ("failed", "check_credential_not_granted"),
        1,
    )
    it.integration.grant()
    it.show("B")
    assert it.values() == ["A", "B"]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("value", "in_body", "omitted"),
    [
        ("x" * (MAX_VALUE_BYTES - 2), True, None),
        ("x" * (MAX_VALUE_BYTES - 1), False, "too_large"),
        ("x" * (MAX_REPLY_BYTES - len('{"state": ""}')), False, "too_large"),
        (nested(30), True, None),
        (nested(31), False, "too_large"),
        (2**53 + 1, False, None),
        (2**53 + 1, True, "not_signable"),
    ],
    ids=range(7),
)
def test_a_value_is_left_out_only_if_a_receiver_could_not_take_it(value, in_body, omitted):
    it = Watched(signature_in_body=in_body)
    it.show(value, value)
    [request], now_sec = it.world.triggers, it.world.clock.now_ms() / 1000
    trigger = verify_by_header(request.body, request.headers, it.agent.secret, now_sec)
    if in_body:
        trigger = verify_in_body(request.body, it.agent.secret, now_sec)
    assert trigger["payload"]["watch"] == {
        "changed": True,
        "size_bytes": len(json.dumps(value)),
        **({"value_omitted": omitted} if omitted else {"value": value}),
    }


def test_an_etag_that_cannot_be_sent_back_is_ignored():
    it = Watched()
    it.world.on_check = lambda _: reply(200, {"state": 1}, headers={"etag": '"a\rb"'})
    it.until(120)
    assert ["If-None-Match" in request.headers for request in it.world.checks] == [False] * 2


def test_no_value_etag_or_credential_is_stored_or_logged_in_the_clear(caplog):
    caplog.set_level(logging.INFO)
    it = Watched(retry_max_attempts=1)
    it.answer(reply(500))
    it.show("private-value", "private-value")
    stored = [row.body for row in it.world.store.dump() if isinstance(row, Record)]
    logged = [record.fields for record in caplog.records if record.msg == "check sent"]
    assert [fields["result"] for fields in logged] == ["http_200", "http_304"]
    etag = it.world.checks[1].headers["If-None-Match"][3:-1]
    for secret in ("private-value", etag, TOKEN):
        assert secret not in str([stored, logged, it.runs()])


def test_a_check_is_made_again_after_a_crash_and_the_stalled_answer_is_dropped():
    it = Watched()
    request = it.hold_check(60)
    world, stalled, its_transport = it.world, it.world.worker, it.world.transport
    world.restart_worker()
    it.until(79)
    assert len(world.checks) == 1
    it.until(80)
    its_transport.finish(request, reply(200, {"state": "stale"}))
    stalled.finish()
    it.show("A")
    assert it.values() == ["A"]
    assert it.endings() == [("succeeded", None), ("cancelled", "unchanged")]


def test_a_stalled_answer_does_not_count_for_the_check_that_replaced_it():
    it = Watched()
    request = it.hold_check(60)
    stalled, its_transport = it.world.worker, it.world.transport
    it.world.restart_worker()
    again = it.hold_check(80)
    its_transport.finish(request, reply(200, {"state": "stale"}))
    stalled.finish()
    it.release(again)
    assert it.values() == ["A"]


def test_a_check_that_is_lost_keeps_its_turn_with_a_growing_wait():
    it = Watched(expression="@every 1h")
    for second in (3600, 3620, 3643, 3671):
        it.hold_check(second)
        it.world.restart_worker()
    it.until(3800)
    assert (it.endings(), len(it.world.checks)) == ([("succeeded", None)], 5)


def test_of_two_checks_that_overlap_the_later_one_has_the_value():
    it = Watched()
    earlier = it.hold_check(60)
    it.world.document = {"state": "B"}
    it.run_now()
    it.world.tick(1000)
    it.world.document = {"state": "A"}
    it.release(earlier)
    assert it.values() == ["B"]


def test_a_slow_api_holds_up_only_its_own_host_and_a_waiting_check_is_not_lost():
    world = WatchWorld(sends_per_host=1)
    first, second = Watched(world), Watched(world)
    first.agent.schedule("plain")
    request = first.hold_check(60)
    world.tick(5000)
    assert (len(world.checks), world.sent("sent_at")) == (1, [first.at(60)])
    first.release(request)
    assert (len(world.checks), len(world.triggers), second.endings()[0][0]) == (2, 3, "succeeded")


def test_a_backlog_at_the_api_keeps_its_checks_from_being_claimed_but_not_their_triggers():
    it = Watched()
    api_lane = lane_of(it.world.engine.begin(0), parse_url(BASE_URL))
    request = it.hold_check(60)
    assert it.world.store.upcoming(limit=1, skip_lanes=[api_lane]) == []
    it.world.transport.finish(request, it.world.serve(request))
    it.world.worker.finish()
    [woken] = it.world.store.upcoming(limit=1, skip_lanes=[api_lane])
    assert woken.wake_at_ms == it.world.clock.now_ms()
