"""Loading and saving an agent with its jobs."""

from collections.abc import Iterable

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
from agentcron.core.listing.indexing import shelve_agent
from agentcron.core.storage.transaction import Transaction


def find_agent(tx: Transaction, agent_id: str) -> Agent | None:
    """A deleted one too. `agent_id` may be anything that a caller sent."""
    return tx.get(AGENTS, agent_id.lower()) if is_uuid(agent_id) else None


def no_such_agent() -> Refusal:
    return Refusal("not_found", "There is no such agent, or this key does not reach it.")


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
        shelve_agent(tx, agent.id, None, agent.configuration)
    tx.put(AGENTS, agent.id, agent)


def set_configuration(tx: Transaction, agent: Agent, wanted: Configuration) -> None:
    """The only place where the revision moves, and it moves only for a real change."""
    current = agent.configuration
    if wanted == current:
        return
    if wanted.deleted or (wanted.workspace, wanted.name) != (current.workspace, current.name):
        tx.delete(AGENT_NAMES, current.name, current.workspace.id)
        if not wanted.deleted:
            claim_name(tx, agent.id, wanted)
    shelve_agent(tx, agent.id, current, wanted)
    agent.configuration, agent.updated_at_ms = wanted, tx.now_ms
    agent.revision += 1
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
