"""Waiting for a trigger to reach an inbox. Each wait holds a thread, so few are allowed at once."""

import threading
from dataclasses import replace

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import SECOND_MS
from agentcron.entrypoints.operations.operation import Answer, Call

MAX_WAITING = 16
"""Half of the API's threads. Any more consumers are answered at once, and told to come back."""
LOOK_EVERY_MS = 200

_waiting = threading.BoundedSemaphore(MAX_WAITING)
_stopping = threading.Event()


def end_waits() -> None:
    """End every wait now, for a process that is stopping."""
    _stopping.set()


def long_poll(call: Call) -> Answer:
    """Repeat the call until it finds a trigger or its time is up.

    Each look is a whole transaction, so a token that is revoked meanwhile stops working.
    """
    for name in call.raw_query.keys() & {"wait_sec", "lease_sec"}:
        # Ignoring it would leave its sender spinning, or on a shorter lease than it thinks.
        raise invalid(name, f"{name} goes in the JSON body, not in the URL.")
    # A receipt would replay the first, empty look.
    headers = {name: value for name, value in call.headers.items() if name != "idempotency-key"}
    call, clock = replace(call, headers=headers), call.engine.clock
    answer = call.perform()
    if answer.body["triggers"] or not call.body["wait_sec"]:
        return answer
    if not _waiting.acquire(blocking=False):
        return Answer(200, {**answer.body, "retry_after_sec": 1}, {"Retry-After": "1"})
    try:
        until_ms = clock.monotonic_ms() + call.body["wait_sec"] * SECOND_MS
        while not answer.body["triggers"] and clock.monotonic_ms() < until_ms:
            clock.wait(LOOK_EVERY_MS)
            if _stopping.is_set() or call.has_hung_up():
                break  # A lease taken now would only run out.
            answer = call.perform()
    finally:
        _waiting.release()
    return answer
