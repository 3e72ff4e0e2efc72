"""A payload's numbers keep their digits, on every way in and out."""

import copy
import json
import pickle
from datetime import timedelta
from decimal import Decimal

import pytest

from agentcron import ManualClock, Scheduler
from agentcron.core.base import json_text
from tests.support.console import signed_in
from tests.support.owners import OwnerWorld
from tests.support.world import MINUTE

PAYLOAD = '{"price":19.90,"sum":[12345678901234567.89],"tiny":1E-400}'


def with_payload(**fields):
    return json.dumps(fields | {"payload": "?"}).replace('"?"', PAYLOAD).encode()


def test_rest_the_console_and_the_trigger_keep_every_digit():
    world = OwnerWorld()
    body = with_payload(schedule={"interval_sec": 60}, target="hook")
    first, replayed = (
        world.ada.call("PUT", "/v1/jobs/by-key/a", body, Idempotency_Key="k") for _ in range(2)
    )
    path = f"/v1/jobs/{first.json['job_id']}"
    renamed = world.ada.call("PATCH", f"{path}/settings", {"name": "Renamed"})
    for answer in first, replayed, renamed, world.ada.call("GET", path):
        assert PAYLOAD in answer.text
    assert PAYLOAD in signed_in(world).get(path.removeprefix("/v1")).text.replace(" ", "")
    world.run(MINUTE)
    assert PAYLOAD.encode() in world.triggers[0].body


def test_mcp_keeps_every_digit():
    world = OwnerWorld()

    def call(name, arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        raw = json.dumps(message | {"params": {"name": name, "arguments": "?"}}).encode()
        answer = world.call("POST", "/mcp", raw.replace(b'"?"', arguments))
        return answer.json["result"]["content"][0]["text"]

    job = json.loads(call("create_job", with_payload(schedule={"delay_sec": 9}, delivery="inbox")))
    named = {name: job[name] for name in ("job_id", "management_token")}
    assert PAYLOAD in call("get_job", json.dumps(named).encode())


def test_the_library_takes_a_decimal_and_gives_its_digits_back():
    scheduler, handled = Scheduler("memory://", clock=ManualClock()), []
    scheduler.handler("keep")(handled.append)
    job = scheduler.ensure_job(
        "a", {"delay_sec": 1}, handler="keep", payload={"price": Decimal("19.90")}
    )
    scheduler.ensure_job("b", {"delay_sec": 2}, handler="keep", payload=job["payload"])
    scheduler.advance(timedelta(seconds=3))
    assert [str(trigger["payload"]["price"]) for trigger in handled] == ["19.90"] * 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_such_a_number_is_still_a_float(clone):
    numbers = clone(json_text.loads("[19.90, 19.9]"))
    assert (numbers, type(numbers[1])) == ([19.9, 19.9], float)
    assert json_text.dumps(numbers) == "[19.90, 19.9]"


def test_anything_else_is_written_as_the_standard_library_does():
    value = {1: (None, True), None: {}, "é": [[], float("nan"), "\n"]}
    assert json_text.dumps(value) == json.dumps(value)
