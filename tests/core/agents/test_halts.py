"""Halts and resets, of one agent and of an organization."""

from functools import partial
from types import SimpleNamespace

import pytest

from agentcron.core.agents.halts import halt_organization, reset_organization
from agentcron.core.agents.schedules import REMEMBERED_DELETIONS
from tests.support.world import HOUR, MINUTE, SECOND, reply


@pytest.fixture
def organization(world):
    return world.authority.organization()


@pytest.fixture
def agent(world, organization):
    return world.api_for(world.authority.member(organization), organization).live_agent()


@pytest.fixture(params=["agent", "organization", "organization, interrupted"])
def switch(request, world, organization, agent):
    if request.param == "agent":
        return SimpleNamespace(halt=partial(agent.post, "halt/"), reset=partial(world.reset, agent))
    halt = partial(halt_organization, world.engine, organization.id)
    if request.param != "organization":
        halt = partial(world.authority.change, organization, halted=True)
    reset = partial(reset_organization, world.engine, organization.id)
    return SimpleNamespace(halt=halt, reset=reset)


def test_a_halt_outranks_activation_and_new_schedules(world, agent, switch):
    agent.call("PATCH", body={"schedule": "@every 1m"})
    switch.halt()
    agent.post("deactivate/")
    agent.post("activate/")
    agent.schedule(run_at=world.at(MINUTE))
    world.run(5 * MINUTE)
    assert world.triggers == []


def test_a_halt_cancels_waiting_retries_even_of_a_deleted_schedule(world, agent, switch):
    world.on_trigger = lambda request: reply(503)
    agent.schedule("kept")
    deleted = agent.schedule()
    world.run(MINUTE)
    deleted.write("DELETE")
    switch.halt()
    world.run(10 * MINUTE)
    assert len(world.triggers) == 2
    assert agent.runs("status", "final_reason").count(("cancelled", "agent_halted")) == 2


def test_a_halt_reaches_the_retries_of_a_schedule_deleted_long_before_others(world, agent):
    world.on_trigger = lambda request: reply(503)
    schedule = agent.schedule()
    world.run(MINUTE)
    for _ in range(REMEMBERED_DELETIONS + 1):
        schedule.write("DELETE")
        schedule = agent.schedule()
    agent.post("halt/")
    world.run(10 * MINUTE)
    assert len(world.triggers) == 1


def test_a_reset_fences_every_revision_and_renews_nothing_overdue(world, agent, switch):
    tick = agent.schedule()
    overdue = agent.schedule("overdue", run_at=world.at(MINUTE))
    future = agent.schedule("future", run_at=world.at(3 * MINUTE))
    disabled = agent.schedule("disabled", enabled=False)
    switch.halt()
    world.run(150 * SECOND)
    switch.reset()
    shown = [s.read("revision", "enabled") for s in (tick, overdue, future, disabled)]
    assert shown == [(2, True), (2, False), (2, True), (2, False)]
    world.run(30 * SECOND)
    assert world.sent("scheduled_at") == [world.at(3 * MINUTE)] * 2


def test_a_reset_does_not_activate(world, agent, switch):
    agent.schedule()
    agent.post("deactivate/")
    switch.halt()
    switch.reset()
    world.run(2 * MINUTE)
    assert (world.triggers, agent.read("is_active", "is_halted")) == ([], (False, False))


def test_a_halt_drops_initial_processing_that_is_still_waiting(world):
    agent = world.api.agent()
    agent.post("halt/")
    world.reset(agent)
    agent.connect()
    world.run(HOUR)
    assert world.triggers == []


def test_only_the_operator_undoes_a_halt(agent):
    assert agent.post("halt/")["is_halted"]
    assert agent.call("POST", "reset/").status_code == 404
    for field in ("halted", "is_halted"):
        assert agent.call("PATCH", body={field: False}).status_code == 400
    readiness = agent.get("readiness/")
    assert not readiness["ready"]
    assert f"agent reset {agent.id}" in readiness["human_steps"][0]


def test_an_organizations_halt_covers_its_new_agents_and_nobody_elses(world, organization, agent):
    outsider = world.api.live_agent(schedule="@every 1m")
    assert halt_organization(world.engine, organization.id) == 1
    newcomer = agent.api.agent(schedule="@every 1m")
    newcomer.connect()
    world.run(MINUTE)
    assert newcomer.read("is_halted") == (True,)
    assert [payload["agent_id"] for payload in world.sent("payload")] == [outsider.id]


def test_each_halt_needs_its_own_reset(world, organization, agent):
    agent.post("halt/")
    halt_organization(world.engine, organization.id)
    reset_organization(world.engine, organization.id)
    assert agent.read("is_halted") == (True,)
    halt_organization(world.engine, organization.id)
    world.reset(agent)
    assert agent.read("is_halted") == (True,)


def test_a_schedule_that_is_edited_during_a_halt_waits_for_the_reset(world, agent, switch):
    tick = agent.schedule()
    switch.halt()
    world.run(90 * SECOND)
    logged = agent.runs("status", "final_reason")
    assert tick.patch(expression="@every 2m").status_code == 200
    world.run(10 * MINUTE)
    assert (world.triggers, agent.runs("status", "final_reason")) == ([], logged)
    switch.reset()
    world.run(2 * MINUTE)
    assert len(world.triggers) == 1
