"""The lists of jobs and agents."""

from typing import NamedTuple

from agentcron.core.agents.agent import Agent, live_job_ids
from agentcron.core.console.outlook import has_worker
from agentcron.core.console.overview import coming_next, whose_jobs
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing import lists
from agentcron.core.listing.lists import conditions_of
from agentcron.core.listing.paging import Found
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import labels
from agentcron.entrypoints.console.forms import Fields
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit
from agentcron.entrypoints.console.paging import position_in

pages = Pages()


class AgentRow(NamedTuple):
    agent: Agent
    workspace: str
    failing: int
    next_at_ms: int | None


@pages.get("/jobs")
def show_jobs(tx: Transaction, visit: Visit) -> Page | Redirect:
    if visit.visitor.job_id:
        return Redirect("/")
    search = _search(visit.query)
    found = lists.list_jobs(tx, search, whose_jobs(visit.visitor))
    context = {
        "search": search,
        "statuses": lists.JOB_STATUSES,
        "found": found,
        "conditions": conditions_of(tx, found.items),
        "has_worker": has_worker(tx),
    }
    return Page("jobs.html", context)


@pages.get("/agents")
def show_agents(tx: Transaction, visit: Visit) -> Page | Redirect:
    if visit.visitor.job_id:
        return Redirect("/")
    search = _search(visit.query)
    agents = lists.list_agents(tx, visit.visitor.workspace_ids(tx), search)
    tx.prefetch(JOBS.key(job_id) for agent in agents.items for job_id in live_job_ids(agent))
    found = Found([_row(tx, it) for it in agents.items], agents.next_cursor, agents.previous_cursor)
    context = {"search": search, "statuses": lists.AGENT_STATUSES, "found": found}
    return Page("agents.html", {**context, "has_worker": has_worker(tx)})


def _search(query: Fields) -> lists.Search:
    return lists.Search(
        query.text("q"), query.text("status"), bool(query.text("failing")), position_in(query)
    )


def _row(tx: Transaction, agent: Agent) -> AgentRow:
    jobs = tx.peek(JOBS, live_job_ids(agent))
    conditions = conditions_of(tx, jobs)
    return AgentRow(
        agent,
        labels.workspace_name(tx, agent.workspace),
        sum(condition.needs_attention for condition in conditions.values()),
        next((upcoming.at_ms for upcoming in coming_next(jobs, conditions)), None),
    )
