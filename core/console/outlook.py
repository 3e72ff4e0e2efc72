"""What keeps a job or an agent from firing, so that no page promises a run that is not coming."""

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import agent_of, is_halted, own_job
from agentcron.core.delivery.interfaces import target_of
from agentcron.core.jobs.job import Job
from agentcron.core.management.condition import condition_of, obstacle_to
from agentcron.core.stats.health import scheduler_state
from agentcron.core.stats.heartbeat import last_heartbeat
from agentcron.core.storage.transaction import Transaction

NO_WORKER = "scheduler_stale"


def has_worker(tx: Transaction) -> bool:
    return scheduler_state(tx, last_heartbeat(tx)) == "ok"


def agent_hindrance(tx: Transaction, agent: Agent) -> str | None:
    """The code of what keeps all of the agent's triggers from going out."""
    if is_halted(tx, agent):
        return "agent_halted"
    if not agent.configuration.is_active:
        return "agent_deactivated"
    target = own_job(tx, agent).target
    if not target_of(tx, target).readiness(target, tx.now_ms)[0]:
        return "webhook_not_connected"
    return None if has_worker(tx) else NO_WORKER


def job_hindrance(tx: Transaction, job: Job) -> str | None:
    """The code of what keeps the job's next occurrence from going out, though it is switched on."""
    if job.owner and (cause := agent_hindrance(tx, agent_of(tx, job))):
        return cause
    if not has_worker(tx):
        return NO_WORKER
    condition = condition_of(tx, job)
    return condition.cause if condition.state in ("held", "finished") else obstacle_to(tx, job)
