import pytest

from tests.support.agents import AgentWorld


@pytest.fixture
def world():
    return AgentWorld()


@pytest.fixture
def agent(world):
    return world.api.live_agent()
