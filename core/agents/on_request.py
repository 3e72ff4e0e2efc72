"""Runs that someone asks of an agent: one now, or a failed one again."""

from agentcron.core.agents import history
from agentcron.core.agents.delivery import is_halted
from agentcron.core.agents.model import Agent
from agentcron.core.agents.repository import own_job
from agentcron.core.errors import invalid_state
from agentcron.core.jobs import requested_runs
from agentcron.core.jobs.history import find_run
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction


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
