"""Runs that someone asks of an agent: one now, or a failed one again."""

from agentcron.core.agents import agent_runs
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import is_halted
from agentcron.core.agents.owner import lend_target
from agentcron.core.base.errors import invalid_state
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.management import requested_runs
from agentcron.core.management.run_log import find_run
from agentcron.core.storage.transaction import Transaction


def require_running(tx: Transaction, agent: Agent) -> None:
    if is_halted(tx, agent):
        raise invalid_state("The agent is halted. Only the operator can reset it.")
    if not agent.configuration.is_active:
        raise invalid_state("The agent is inactive. Activate it first.")


def run_now(tx: Transaction, agent: Agent, job: Job) -> Run:
    require_running(tx, agent)
    lend_target(tx, agent, job)
    return requested_runs.run_now(tx, job)


def retry_run(tx: Transaction, agent: Agent, run_id: str) -> tuple[Job, Run]:
    found, _ = agent_runs.find_run(tx, agent, run_id)
    require_running(tx, agent)
    job = tx.get(JOBS, found.id)
    if job is None or job.status == "deleted":
        raise invalid_state("The run's schedule has been deleted.")
    run = find_run(tx, job, run_id)
    requested_runs.retry_run(tx, job, run)
    return job, run
