"""Waiting for a trigger to reach an inbox."""

from contextlib import suppress
from dataclasses import replace

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.storage.transaction import Snapshot
from agentcron.entrypoints.operations.operation import Answer, Call
from agentcron.entrypoints.operations.waiting_room import Versions


def long_poll(call: Call) -> Answer:
    """Repeat the call until it finds a trigger or its time is up.

    Each look is a whole transaction, so a token that is revoked meanwhile stops working.
    """
    for name in call.raw_query.keys() & {"wait_sec", "lease_sec"}:
        # Ignoring it would leave its sender spinning, or on a shorter lease than it thinks.
        raise invalid(name, f"{name} goes in the JSON body, not in the URL.")
    # A receipt would replay the first, empty look.
    headers = {name: value for name, value in call.headers.items() if name != "idempotency-key"}
    call = replace(call, headers=headers)
    answer = call.perform()
    if answer.body["triggers"] or not call.body["wait_sec"]:
        return answer
    room, clock = call.waiting_room, call.engine.clock
    until_ms = clock.monotonic_ms() + call.body["wait_sec"] * SECOND_MS
    with room.seat() as is_seated:
        if not is_seated:
            return Answer(200, {**answer.body, "retry_after_sec": 1}, {"Retry-After": "1"})
        while True:
            with room.turn_to_look:
                if clock.monotonic_ms() > until_ms + SECOND_MS:
                    return answer  # The turn was long in coming, as when the store is slow.
                if call.has_hung_up():
                    return answer  # A lease taken now would only run out.
                seen, is_empty = _rehearse(call)
                if not is_empty and (answer := call.perform()).body["triggers"]:
                    return answer
            if not room.wait(seen, until_ms, call.has_hung_up):
                return answer


def _rehearse(call: Call) -> tuple[Versions, bool]:
    """What the call reads, and whether it would end with nothing taken. It commits nothing."""
    snapshot: Snapshot = {}
    tx, is_empty = call.engine.begin(call.engine.clock.now_ms(), snapshot), False
    with suppress(Refusal):
        call.operation.handle(tx, call)
        is_empty = tx.change() is None
    return {key: record.version if record else None for key, record in snapshot.items()}, is_empty
