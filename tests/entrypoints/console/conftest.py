from types import SimpleNamespace

import pytest

from agentcron.core.agents.agent import AGENTS
from tests.support.agents import AgentWorld


@pytest.fixture
def world():
    world = AgentWorld(creates_per_minute=1000)
    world.uses_additions = True
    return world


@pytest.fixture
def acme(world):
    """A Team's agent with one schedule, whose page is at `path`, and a manager in that Team."""
    organization = world.authority.organization()
    team = world.authority.team(organization)
    manager = world.authority.member(organization, [team], name="grace")
    api = world.api_for(manager, organization)
    agent = api.live_agent(name="Triage", team_id=team.id)
    schedule = agent.schedule(name="Sweep")
    job_id = world.engine.transact(lambda tx: tx.get(AGENTS, agent.id).schedules[0].job_id)
    return SimpleNamespace(
        organization=organization,
        team=team,
        manager=manager,
        api=api,
        agent=agent,
        schedule=schedule,
        path=f"/jobs/{job_id}",
    )
