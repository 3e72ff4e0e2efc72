"""An agent's page."""

from agentcron.core.agents.repository import own_job
from agentcron.core.agents.schedules import list_schedules
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Visit

pages = Pages()


@pages.get("/agents/{agent_id}")
def show_agent(tx: Transaction, visit: Visit) -> Page:
    agent = visit.visitor.agent(tx, visit.path["agent_id"])
    context = {
        "agent": agent,
        "own_job": own_job(tx, agent),
        "schedules": list_schedules(tx, agent),
        "may_change": visit.visitor.may_change(tx, agent),
    }
    return Page("agent.html", context)
