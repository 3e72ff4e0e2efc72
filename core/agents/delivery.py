"""Whether an agent's triggers go to its webhook or its inbox, and whether any may go at all."""

from agentcron.core.agents import history
from agentcron.core.agents.authority import ORGANIZATIONS
from agentcron.core.agents.model import Agent
from agentcron.core.agents.repository import all_jobs, own_job
from agentcron.core.errors import invalid_state
from agentcron.core.jobs import requested_runs
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.history import find_run
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.options import Delivery
from agentcron.core.jobs.repository import JOBS, save_job
from agentcron.core.jobs.runs import Run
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


def require_running(tx: Transaction, agent: Agent) -> None:
    if is_halted(tx, agent):
        raise invalid_state("The agent is halted. Only the operator can reset it.")
    if not agent.configuration.is_active:
        raise invalid_state("The agent is inactive. Activate it first.")


def run_now(tx: Transaction, agent: Agent, job: Job) -> Run:
    require_running(tx, agent)
    job.inbox = own_job(tx, agent).inbox
    return requested_runs.run_now(tx, job)


def retry_run(tx: Transaction, agent: Agent, run_id: str) -> tuple[Job, Run]:
    found, _ = history.find_run(tx, agent, run_id)
    require_running(tx, agent)
    job = tx.get(JOBS, found.id)
    if job is None or job.status == "deleted":
        raise invalid_state("The run's schedule has been deleted.")
    run = find_run(tx, job, run_id)
    requested_runs.retry_run(tx, job, run)
    return job, run
