import json

import pytest

from agentcron.core.storage import cancellations
from tests.support.mcp import rpc, tool
from tests.support.world import MINUTE


def new_session(world):
    return {"Mcp-Session-Id": rpc(world, "initialize").headers["Mcp-Session-Id"]}


def cancel(world, session, request_id=1):
    params = {"requestId": request_id}
    message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
    return world.client.simulate_post("/mcp", json=message, headers=session).status_code


@pytest.fixture
def take(world):
    """Request 1, for an inbox where a trigger is waiting."""
    issued = tool(world, "create_job", delivery="inbox", schedule={"delay_sec": 60})
    world.run(MINUTE)
    owner = {name: issued[name] for name in ("job_id", "management_token")}
    return lambda session: tool(world, "take_trigger", session, wait_sec=5, **owner)


def test_a_cancel_that_overtakes_its_request_leaves_the_first_attempt(world, take):
    session = new_session(world)
    assert cancel(world, session) == 202
    assert "cancelled" in take(session)["message"]
    [leased] = take(new_session(world))["triggers"]
    assert json.loads(leased["body"])["attempt"] == 1


def test_a_cancel_that_comes_just_before_the_commit_wins(world, take, monkeypatch):
    session = new_session(world)

    def cancel_first(changes):
        monkeypatch.undo()
        cancel(world, session)
        return world.store.commit(changes)

    monkeypatch.setattr(world.store, "commit", cancel_first)
    assert "cancelled" in take(session)["message"]
    assert take(None)["triggers"]


def test_only_that_clients_request_is_cancelled(world, take):
    session = new_session(world)
    others = [(new_session(world), 1), (None, 1), *((session, it) for it in (2, "1", None, {}))]
    assert {cancel(world, *other) for other in others} == {202}
    assert take(session)["triggers"]


def test_cancels_are_limited(world, monkeypatch):
    monkeypatch.setattr(cancellations, "CANCELS_PER_MINUTE", 1)
    assert [cancel(world, new_session(world)) for _ in "12"] == [202, 429]
