import pytest

from agentcron.core.agents import halts
from agentcron.core.base.errors import Refusal
from tests.support.agents import AgentWorld
from tests.support.stores import FlakyStore


def test_a_halt_that_lands_during_a_reset_stands():
    world = AgentWorld(FlakyStore())
    organization = world.authority.organization()
    agent = world.api_for(world.authority.member(organization), organization).live_agent()

    def halt():
        world.store.before_commit = lambda: None
        halts.halt_organization(world.engine, organization.id)

    world.store.before_commit = halt
    with pytest.raises(Refusal, match="halted again"):
        halts.reset_organization(world.engine, organization.id)
    assert agent.read("is_halted") == (True,)
