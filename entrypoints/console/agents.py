"""An agent's page, and stopping and starting it."""

from itertools import islice

from agentcron.core.agents import agent_runs, setup
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.agents.schedules import list_schedules
from agentcron.core.console import outlook
from agentcron.core.integrations.standing import check_readiness, may_take_step
from agentcron.core.listing.lists import conditions_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import labels
from agentcron.entrypoints.console.integrations import member_id
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

RECENT_RUNS = 8

pages = Pages()


@pages.get("/agents/{agent_id}")
def show_agent(tx: Transaction, visit: Visit) -> Page:
    agent = visit.visitor.agent(tx, visit.path["agent_id"])
    jobs = [own_job(tx, agent), *list_schedules(tx, agent)]
    watches = [job.watch for job in jobs if job.watch]
    runs = agent_runs.newest_first(tx, agent_runs.jobs_with_runs(tx, agent))
    checks = check_readiness(tx, agent)
    context = {
        "agent": agent,
        "own_job": jobs[0],
        "jobs": jobs,
        "conditions": conditions_of(tx, jobs),
        "workspace": labels.workspace_name(tx, agent.workspace),
        "checks": checks,
        "steps": [check for check in checks if may_take_step(tx, member_id(visit), agent, check)],
        "has_worker": outlook.has_worker(tx),
        "wakeups_saved": sum(watch.wakeups_saved for watch in watches) if watches else None,
        "retention_days": tx.policy.retention_days,
        "runs": list(islice(runs, RECENT_RUNS)),
        "may_change": visit.visitor.may_change(tx, agent),
    }
    return Page("agent.html", context)


@pages.post("/agents/{agent_id}/deactivate", back=show_agent)
def deactivate(tx: Transaction, visit: Visit) -> Redirect:
    agent = _set_active(tx, visit, False)
    return Redirect(f"/agents/{agent.id}", "Deactivated. Nothing fires until you activate it.")


@pages.post("/agents/{agent_id}/activate", back=show_agent)
def activate(tx: Transaction, visit: Visit) -> Redirect:
    agent = _set_active(tx, visit, True)
    notice = labels.switched_on("Activated", outlook.agent_hindrance(tx, agent))
    return Redirect(f"/agents/{agent.id}", notice)


def _set_active(tx: Transaction, visit: Visit, is_active: bool) -> Agent:
    agent = visit.visitor.agent(tx, visit.path["agent_id"], to_change=True)
    setup.update_agent(tx, agent, {"is_active": is_active})
    return agent
