"""Finding the agents that a key reaches."""

from agentcron.core.access.authority import Caller, team_workspace
from agentcron.core.agents.agent import AGENT_NAMES, Agent
from agentcron.core.agents.agent_repository import find_agent, no_such_agent
from agentcron.core.agents.setup import tidied
from agentcron.core.storage.transaction import Transaction


def reachable_agent(tx: Transaction, caller: Caller, agent_id: str) -> Agent:
    """It may be deleted. What a key does not reach does not exist for it."""
    agent = find_agent(tx, agent_id)
    if agent is None or not caller.reaches(tx, agent):
        raise no_such_agent()
    return agent


def agent_ids(tx: Transaction, caller: Caller, name: str | None = None) -> list[str]:
    """Those in a member's workspaces, in order of name."""
    workspaces = [caller.home, *map(team_workspace, caller.teams(tx))]
    if name is None:
        entries = [e for w in workspaces for e in tx.scan(AGENT_NAMES, w.id, page_size=2000)]
    else:
        name = tidied({"name": name})["name"]
        entries = [entry for w in workspaces if (entry := tx.get(AGENT_NAMES, name, w.id))]
    return [entry.agent_id for entry in sorted(entries, key=lambda e: (e.name, e.agent_id))]
