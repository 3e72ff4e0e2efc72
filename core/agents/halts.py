"""Halting and resetting. Only an operator resets, so a runaway agent cannot free itself."""

from functools import partial

from agentcron.core.access.authority import ORGANIZATIONS, Organization
from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.agents.setup import update_agent
from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction


def halt_agent(tx: Transaction, agent: Agent) -> None:
    update_agent(tx, agent, {"halted": True})


def reset_agent(tx: Transaction, agent: Agent) -> None:
    update_agent(tx, agent, {"halted": False})


def halt_organization(engine: Engine, organization_id: str) -> int:
    """Halt the organization and all of its agents.

    Takes effect with its first write. Returns how many agents it then marked.
    """

    def halt(tx: Transaction) -> None:
        organization = _organization(tx, organization_id)
        organization.halted = True
        organization.halt_count += 1
        tx.put(ORGANIZATIONS, organization_id, organization)

    engine.transact(halt)
    return _follow_organization(engine, organization_id)


def reset_organization(engine: Engine, organization_id: str) -> int:
    """Lift the halt, and return how many agents that freed. It is safe to run again."""
    halt_count = engine.transact(lambda tx: _organization(tx, organization_id).halt_count)

    def clear(tx: Transaction) -> None:
        organization = _organization(tx, organization_id)
        if organization.halt_count != halt_count:
            raise invalid_state("The organization was halted again meanwhile, and stays halted.")
        organization.halted = False
        tx.put(ORGANIZATIONS, organization_id, organization)

    # An interrupted halt may have left agents unmarked, and they too must be fenced.
    _follow_organization(engine, organization_id)
    engine.transact(clear)
    return _follow_organization(engine, organization_id)


def _organization(tx: Transaction, organization_id: str) -> Organization:
    if organization := tx.get(ORGANIZATIONS, organization_id):
        return organization
    raise Refusal("not_found", "There is no such organization.")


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
        if agent.workspace.organization_id == organization_id
    )
