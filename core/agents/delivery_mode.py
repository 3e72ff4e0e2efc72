"""Whether an agent's triggers go to its webhook or its inbox, and whether any may go at all."""

from agentcron.core.access.authority import ORGANIZATIONS
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import all_jobs
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.options import Delivery
from agentcron.core.storage.transaction import Transaction


def set_delivery(tx: Transaction, agent: Agent, mode: Delivery) -> str | None:
    """Returns the agent's signing secret, if this is the first that it has had."""
    jobs, wanted = all_jobs(tx, agent), mode == "inbox"
    if jobs[0].inbox == wanted:
        return None
    secret = issue_secret(tx, jobs[0].secrets).plain if not jobs[0].secrets else None
    for job in jobs:
        job.use_inbox(wanted, tx.now_ms)
        save_job(tx, job)
    return secret


def is_halted(tx: Transaction, agent: Agent) -> bool:
    """Reading the organization makes its halt, too, a condition of the commit."""
    organization_id = agent.configuration.workspace.organization_id
    organization = tx.get(ORGANIZATIONS, organization_id) if organization_id else None
    return agent.configuration.is_halted or bool(organization and organization.halted)
