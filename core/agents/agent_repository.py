"""Loading and saving an agent with its jobs."""

from collections.abc import Iterable
from typing import NamedTuple

from agentcron.core.access.authority import ORGANIZATIONS
from agentcron.core.agents.agent import (
    AGENT_NAMES,
    AGENTS,
    Agent,
    AgentName,
    Configuration,
    all_job_ids,
)
from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import is_uuid
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.storage.transaction import Transaction


class AgentChanged(NamedTuple):
    """An event: the agent is new, or has a new configuration."""

    agent: Agent
    before: Configuration | None


def find_agent(tx: Transaction, agent_id: str) -> Agent | None:
    """The agent, even if it is deleted. `agent_id` may be anything that a caller sent."""
    return tx.get(AGENTS, agent_id.lower()) if is_uuid(agent_id) else None


def no_such_agent() -> Refusal:
    return Refusal("not_found", "There is no such agent, or this key does not reach it.")


def agent_of(tx: Transaction, job: Job) -> Agent:
    agent = tx.get(AGENTS, job.owner.agent_id) if job.owner else None
    if agent is None:
        raise LookupError("the job's agent is missing")
    return agent


def is_halted(tx: Transaction, agent: Agent) -> bool:
    """Whether the agent or its organization is halted. Both become conditions of the commit."""
    organization_id = agent.workspace.organization_id
    organization = tx.get(ORGANIZATIONS, organization_id) if organization_id else None
    return agent.configuration.is_halted or bool(organization and organization.halted)


def own_job(tx: Transaction, agent: Agent) -> Job:
    return load_jobs(tx, [agent.job_id])[0]


def all_jobs(tx: Transaction, agent: Agent) -> list[Job]:
    return load_jobs(tx, all_job_ids(agent))


def load_jobs(tx: Transaction, job_ids: Iterable[str]) -> list[Job]:
    job_ids = list(job_ids)
    tx.prefetch(map(JOBS.key, job_ids))
    return [job for job_id in job_ids if (job := tx.get(JOBS, job_id))]


def save_agent(tx: Transaction, agent: Agent) -> None:
    if tx.get(AGENTS, agent.id) is None:
        tx.announce(AgentChanged(agent, None))
    tx.put(AGENTS, agent.id, agent)


def set_configuration(tx: Transaction, agent: Agent, wanted: Configuration) -> None:
    """Store a new configuration. Only this moves the revision, and only for a real change."""
    current = agent.configuration
    if wanted == current:
        return
    if wanted.deleted or (wanted.workspace, wanted.name) != (current.workspace, current.name):
        tx.delete(AGENT_NAMES, current.name, current.workspace.id)
        if not wanted.deleted:
            claim_name(tx, agent.id, wanted)
    agent.configuration, agent.updated_at_ms = wanted, tx.now_ms
    agent.revision += 1
    tx.announce(AgentChanged(agent, current))
    save_agent(tx, agent)


def claim_name(tx: Transaction, agent_id: str, configuration: Configuration) -> None:
    name, workspace_id = configuration.name, configuration.workspace.id
    if taken := tx.get(AGENT_NAMES, name, workspace_id):
        raise Refusal(
            "agent_name_exists",
            "That workspace has an agent of this name. Change that one, or choose another name.",
            field="name",
            agent_id=taken.agent_id,
        )
    tx.put(AGENT_NAMES, name, AgentName(name, agent_id), workspace_id)
