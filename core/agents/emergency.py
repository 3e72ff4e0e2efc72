"""Halting and resetting. Only an operator resets, so a runaway agent cannot free itself."""

from functools import partial

from agentcron.core.agents.authority import ORGANIZATIONS
from agentcron.core.agents.model import AGENTS, Agent
from agentcron.core.agents.setup import update_agent
from agentcron.core.engine import Engine
from agentcron.core.storage.transaction import Transaction


def halt_agent(tx: Transaction, agent: Agent) -> None:
    update_agent(tx, agent, {"halted": True})


def reset_agent(tx: Transaction, agent: Agent) -> None:
    update_agent(tx, agent, {"halted": False})


def halt_organization(engine: Engine, organization_id: str) -> int:
    """Takes effect with its first write. Returns how many agents it then marked."""
    _set_halted(engine, organization_id, halted=True)
    return _follow_organization(engine, organization_id)


def reset_organization(engine: Engine, organization_id: str) -> int:
    """Fences each agent, and returns how many. If it is interrupted, run it again."""
    # An interrupted halt may have left agents unmarked, and they too must be fenced.
    _follow_organization(engine, organization_id)
    _set_halted(engine, organization_id, halted=False)
    return _follow_organization(engine, organization_id)


def _set_halted(engine: Engine, organization_id: str, *, halted: bool) -> None:
    def write(tx: Transaction) -> None:
        if organization := tx.get(ORGANIZATIONS, organization_id):
            organization.halted = halted
            tx.put(ORGANIZATIONS, organization_id, organization)

    engine.transact(write)


def _follow_organization(engine: Engine, organization_id: str) -> int:
    def follow(tx: Transaction, agent_id: str) -> bool:
        agent, organization = tx.get(AGENTS, agent_id), tx.get(ORGANIZATIONS, organization_id)
        if not agent or not organization or agent.configuration.deleted:
            return False
        revision = agent.revision
        update_agent(tx, agent, {"halted_with_organization": organization.halted})
        return agent.revision != revision

    return sum(
        engine.transact(partial(follow, agent_id=agent.id))
        for agent in engine.begin(engine.clock.now_ms()).scan(AGENTS)
        if agent.configuration.workspace.organization_id == organization_id
    )
