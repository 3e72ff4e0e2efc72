"""What one request about one agent costs, among few agents and among many. SQLite, in process."""

import statistics
import time
from contextlib import closing
from functools import partial

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.access.authority import authenticate
from agentcron.core.agents.schedules import create_schedule
from agentcron.core.agents.setup import create_agent
from tests.support.agents import CONTRACT, FRESH, AgentWorld

FEW, MANY = 100, 10_000
AGENTS_PER_COMMIT = 100
SAMPLES = 200


def agents(directory):
    with (
        closing(SqliteStore(directory / "few.db")) as few,
        closing(SqliteStore(directory / "many.db")) as many,
    ):
        timers = _timers(few, FEW), _timers(many, MANY)
        for measure in timers[0]:
            # In turns, so that whatever else the machine is doing slows both alike.
            samples = [[each[measure](n) for each in timers] for n in range(SAMPLES)]
            few_ms, many_ms = map(statistics.median, zip(*samples, strict=True))
            result = f"{many_ms / few_ms:.2f} times ({many_ms:.2f} ms, {few_ms:.2f} ms)"
            is_met = many_ms / few_ms <= 1.2
            yield f"{measure}, among {MANY:,} against {FEW}", result, "at most 1.2 times", is_met


def _timers(store, count):
    world = AgentWorld(store)
    for first in range(0, count, AGENTS_PER_COMMIT):
        world.engine.transact(partial(_add_agents, api_key=world.api.api_key, first=first))
    agent = world.api.agent()
    schedule = agent.schedule()
    return {
        "read an agent": lambda _: _time_ms(agent, "GET"),
        "write an agent": partial(_time_edit_ms, agent, "charter", contract=CONTRACT),
        "read a schedule": lambda _: _time_ms(schedule, "GET"),
        "write a schedule": partial(_time_edit_ms, schedule, "instruction"),
    }


def _add_agents(tx, api_key, first):
    caller = authenticate(tx, api_key)
    for number in range(first, first + AGENTS_PER_COMMIT):
        agent = create_agent(tx, caller, caller.home, {"name": f"Neighbour {number}"})
        create_schedule(tx, agent, {"schedule_key": "daily", "expression": "@daily"})


def _time_edit_ms(resource, field, number, **headers):
    body = {field: f"Edit {number}"}
    return _time_ms(resource, "PATCH", body=body, key=FRESH, etag=resource.etag(), **headers)


def _time_ms(resource, method, **request):
    started = time.perf_counter()
    result = resource.call(method, **request)
    elapsed_ms = (time.perf_counter() - started) * 1000
    assert result.status_code == 200, result.json
    return elapsed_ms
