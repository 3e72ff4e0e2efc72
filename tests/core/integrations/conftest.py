from types import SimpleNamespace

import pytest

from tests.support.agents import FRESH, AgentWorld
from tests.support.integrations import usable_integration


class Scene(SimpleNamespace):
    """An organization's agent, with a usable integration `it`."""

    def detail(self, suffix=""):
        return self.agent.get(f"integrations/{self.it.id}/{suffix}?kind=openapi")

    def patch(self, key=FRESH, etag=None, **fields):
        path = f"integrations/{self.it.id}/?kind=openapi"
        return self.agent.call("PATCH", path, fields, key=key, etag=etag or self.agent.etag(path))

    def member(self, **fields):
        return self.world.authority.member(self.organization, **fields)


@pytest.fixture
def scene():
    world = AgentWorld()
    organization = world.authority.organization()
    owner = world.authority.member(organization)
    agent = world.api_for(owner, organization).live_agent()
    it = usable_integration(world.engine, agent.id)
    return Scene(world=world, organization=organization, owner=owner, agent=agent, it=it)
