"""Finding agents: those that a key reaches, and the one that the operator names."""

from agentcron.core.access.administration import set_granted
from agentcron.core.access.authority import Caller, Service, team_workspace
from agentcron.core.access.names import find_named, kind_in
from agentcron.core.agents.agent import AGENT_NAMES, AGENTS, Agent
from agentcron.core.agents.agent_repository import find_agent, no_such_agent
from agentcron.core.agents.setup import tidied
from agentcron.core.storage.transaction import Transaction


def reachable_agent(tx: Transaction, caller: Caller, agent_id: str) -> Agent:
    """The agent, even if deleted. One that the key does not reach is refused as not found."""
    agent = find_agent(tx, agent_id)
    if agent is None or not caller.reaches(tx, agent.id, agent.workspace):
        raise no_such_agent()
    return agent


def agent_ids(tx: Transaction, caller: Caller, name: str | None = None) -> list[str]:
    """The ids of the agents in a member's workspaces, in order of name."""
    workspaces = [caller.home, *map(team_workspace, caller.teams(tx))]
    if name is None:
        entries = [e for w in workspaces for e in tx.scan(AGENT_NAMES, w.id, page_size=2000)]
    else:
        name = tidied({"name": name})["name"]
        entries = [entry for w in workspaces if (entry := tx.get(AGENT_NAMES, name, w.id))]
    return [entry.agent_id for entry in sorted(entries, key=lambda e: (e.name, e.agent_id))]


def find_live_agent(tx: Transaction, name_or_id: str, organization_id: str | None) -> Agent:
    return find_named(
        tx,
        AGENTS,
        kind_in("agent", organization_id),
        name_or_id,
        lambda agent: is_live_in(agent, organization_id),
        lambda agent: (agent.id, agent.configuration.name),
    )


def is_live_in(agent: Agent, organization_id: str | None) -> bool:
    """Whether it exists in that organization or, with none given, anywhere."""
    is_there = organization_id in (None, agent.workspace.organization_id)
    return is_there and not agent.configuration.deleted


def set_agent_grant(tx: Transaction, service: Service, agent: str, *, granted: bool) -> None:
    """Let a service reach the agent with this name or id, or stop it."""
    agent_id = agent.strip().lower()
    # A grant can outlive its agent, and must still be removable.
    if agent_id not in service.agent_ids:
        agent_id = find_live_agent(tx, agent, service.organization_id).id
    set_granted(tx, service, agent_id, granted=granted)
