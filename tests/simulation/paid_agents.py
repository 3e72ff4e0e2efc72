"""What declared targets wake. Each takes its time, and fails now and then until the faults stop."""

from agentcron.core.ports.transport import Reply

# On both sides of a lease's length.
_WORK_MS = (40, 900, 7000, 25_000, 70_000)
_LONGEST_TIMEOUT_MS = 100_000
"""A hand-on's own would outlast the seed."""
_FAILURE_RATE = 0.3
_FAILURES = {
    "command": ({"exit_code": 1}, {"failure": "timeout"}),
    "request": (
        {"status": 500},
        {"failure": "timeout"},
        {"failure": "connection_error"},
        {"status": 503},
        {"failure": "connection_error", "is_unsent": True},
    ),
    "notify": ({"failure": "connection_error"},),
}


def answer(sim, kind, it):
    random = sim.random
    duration_ms = min(random.choice(_WORK_MS), it.timeout_ms - 1)
    if not sim.faults.are_on:
        duration_ms = min(duration_ms, 25_000)  # So that the work catches up with its schedule.
    elif random.random() < _FAILURE_RATE:
        reply = Reply(it.id, duration_ms, **random.choice(_FAILURES[kind]))
        sim.totals[f"{kind}_{'failed' if has_begun(reply) else 'was_away'}"] += 1
        if reply.failure == "timeout":
            return reply._replace(duration_ms=min(it.timeout_ms, _LONGEST_TIMEOUT_MS))
        return reply
    success = {"exit_code": 0} if kind == "command" else {"status": 200}
    return Reply(it.id, duration_ms, body=answer_to(it.id).encode(), **success)


def answer_to(token):
    return f"The answer to {token}"


def has_begun(reply):
    """Whether the agent may have done paid work."""
    return not (reply.is_unsent or reply.status == 503)
