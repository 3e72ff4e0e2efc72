"""Switches an agent's triggers between its webhook and its inbox."""

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import all_jobs
from agentcron.core.delivery.switching import switch_target
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.options import Delivery
from agentcron.core.storage.transaction import Transaction


def set_delivery(tx: Transaction, agent: Agent, mode: Delivery) -> str | None:
    """Switch all of its jobs. Returns its signing secret, if this is the first that it has had."""
    jobs = all_jobs(tx, agent)
    target = jobs[0].target
    if target.kind == mode:
        return None
    secret = None if target.secrets else issue_secret(tx, target.secrets).plain
    for job in jobs:
        switch_target(tx, job, mode)
        save_job(tx, job)
    return secret
