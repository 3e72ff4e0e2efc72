"""What stands between an agent and its triggers, as far as stored state shows."""

from typing import Literal, NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.agents.schedules import list_schedules
from agentcron.core.delivery.interfaces import target_of
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job import Job
from agentcron.core.management.condition import condition_of
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.core.storage.transaction import Transaction

NO_VERIFIED_WEBHOOK = "No verified webhook is connected."

CheckStatus = Literal["ok", "warning", "blocked"]


class Check(NamedTuple):
    name: str
    status: CheckStatus
    detail: str
    human_step: str | None = None
    """What a person must do about it, if the API cannot."""
    step_url: str | None = None
    """The console's page on which a person can put it right."""
    step_takers: tuple[str, ...] | None = None
    """The ids of those who can, if not every manager of the agent."""
    summary: str | None = None
    """For a person, if `detail` speaks of routes and codes."""


def check_triggers(tx: Transaction, agent: Agent) -> list[Check]:
    jobs = [own_job(tx, agent), *list_schedules(tx, agent)]
    return [
        _lifecycle(agent),
        _emergency(agent),
        _webhook(tx, agent, jobs[0]),
        _schedules(jobs, tx.now_ms),
        _deliveries(tx, jobs),
    ]


def webhook_path(agent: Agent) -> str:
    return f"/agents/{agent.id}/webhook"


def are_passed(checks: list[Check]) -> bool:
    return all(check.status != "blocked" for check in checks)


def _lifecycle(agent: Agent) -> Check:
    if agent.configuration.is_active:
        return Check("lifecycle", "ok", "The agent is active.")
    summary = "The agent is inactive."
    detail = f"{summary} POST …/activate/ when it is ready."
    return Check("lifecycle", "blocked", detail, summary=summary)


def _emergency(agent: Agent) -> Check:
    configuration = agent.configuration
    if not configuration.is_halted:
        return Check("emergency_halt", "ok", "The agent is not halted.")
    target = f"agent reset {agent.id}"
    if configuration.halted_with_organization:
        target = f"org reset {configuration.workspace.organization_id}"
    step = f"Ask the operator to run `agentcron admin {target}`."
    return Check("emergency_halt", "blocked", "The agent is halted.", step)


def _webhook(tx: Transaction, agent: Agent, job: Job) -> Check:
    is_ready, detail = target_of(tx, job.target).readiness(job.target, tx.now_ms)
    if is_ready:
        return Check("webhook", "ok", detail)
    url = tx.link(CONSOLE_PATH + webhook_path(agent))
    return Check("webhook", "blocked", detail, step_url=url, summary=NO_VERIFIED_WEBHOOK)


def _schedules(jobs: list[Job], now_ms: int) -> Check:
    coming = sum(job.intended_next_ms(now_ms) is not None for job in jobs)
    return Check("schedules", "ok" if coming else "warning", f"Schedules due to fire: {coming}.")


def _deliveries(tx: Transaction, jobs: list[Job]) -> Check:
    troubles = [
        (job.named.key if job.named else "primary", condition)
        for job in jobs
        if (condition := condition_of(tx, job)).needs_attention
        or condition.cause == "max_runs_per_day"
    ]
    if troubles:
        detail = " ".join(f"{key}: {it.state}, with {it.cause}." for key, it in troubles)
        summary = " ".join(f"{key}: {explain(it.cause or it.state)}." for key, it in troubles)
        return Check("deliveries", "warning", detail, summary=summary)
    return Check("deliveries", "ok", "No schedule is failing or held back.")
