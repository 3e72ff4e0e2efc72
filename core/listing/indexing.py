"""Which shelves a job or an agent is on. Nothing is written unless that changes."""

from typing import Literal

from agentcron.core.agents.agent import AGENTS, Configuration
from agentcron.core.jobs.job import Job, Shelved
from agentcron.core.jobs.trouble import trouble_of, trouble_shown_until_ms
from agentcron.core.listing.index import Order, Place, move, places
from agentcron.core.storage.transaction import Transaction

EVERYWHERE = "all"
"""Stands for a workspace's id, on the operator's shelves."""

AgentStatus = Literal["active", "inactive", "halted"]


def job_shelf(status: str, *, failing: bool = False) -> str:
    return f"{'failing-jobs' if failing else 'jobs'}/{status}"


def agent_shelf(workspace_id: str, status: str) -> str:
    return f"agents/{workspace_id}/{status}"


def failing_schedule_shelf(workspace_id: str) -> str:
    """Agents' jobs, in order of their agent's id."""
    return f"failing-schedules/{workspace_id}"


def agent_status(configuration: Configuration) -> AgentStatus:
    if configuration.is_halted:
        return "halted"
    return "active" if configuration.is_active else "inactive"


def shelve_job(tx: Transaction, job: Job) -> None:
    if trouble_of(job):
        until_ms = trouble_shown_until_ms(job)
        wanted = Shelved(job.status, job.name or job.key, job.expires_at_ms, True, until_ms)
    elif job.owner is None:
        wanted = Shelved(job.status, job.name or job.key, job.expires_at_ms)
    else:
        wanted = None
    if wanted != job.shelved:
        move(tx, _job_places(tx, job, job.shelved), _job_places(tx, job, wanted))
        job.shelved = wanted


def shelve_agent(
    tx: Transaction, agent_id: str, old: Configuration | None, new: Configuration
) -> None:
    move(tx, _agent_places(agent_id, old), _agent_places(agent_id, new))


def _job_places(tx: Transaction, job: Job, shelved: Shelved | None) -> set[Place]:
    if shelved is None:
        return set()
    if job.owner:
        # An agent that has had a run cannot move, so these places stay true.
        homes = [
            agent.configuration.workspace.id for agent in tx.peek(AGENTS, [job.owner.agent_id])
        ]
        shelves = map(failing_schedule_shelf, [EVERYWHERE, *homes])
        return places(shelves, job.id, {"id": job.owner.agent_id}, shelved.failing_until_ms)
    texts: dict[Order, str | None] = {"id": job.id, "name": shelved.name}
    found = places([job_shelf(shelved.status)], job.id, texts, shelved.expires_at_ms)
    if shelved.failing:
        shelf = job_shelf(shelved.status, failing=True)
        found |= places([shelf], job.id, texts, shelved.failing_until_ms)
    return found


def _agent_places(agent_id: str, configuration: Configuration | None) -> set[Place]:
    if configuration is None or configuration.deleted:
        return set()
    status = agent_status(configuration)
    shelves = [agent_shelf(home, status) for home in (EVERYWHERE, configuration.workspace.id)]
    return places(shelves, agent_id, {"id": agent_id, "name": configuration.name}, None)
