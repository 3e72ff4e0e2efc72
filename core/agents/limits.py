"""How much one agent may schedule. Its primary cadence counts as a schedule."""

from typing import NamedTuple

from agentcron.core.agents.agent import Agent, live_job_ids
from agentcron.core.base.errors import Refusal
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.policy import Policy
from agentcron.core.schedules.schedule import Never, runs_per_day
from agentcron.core.storage.transaction import Transaction


class Usage(NamedTuple):
    schedules: int = 0
    enabled_schedules: int = 0
    recurring_runs_per_day: int = 0


def limits(policy: Policy) -> Usage:
    return Usage(policy.max_schedules, policy.max_enabled_schedules, policy.max_runs_per_day)


def usage_of(job: Job) -> Usage:
    if isinstance(job.spec.schedule, Never):
        return Usage()
    if job.named and not job.named.enabled:
        return Usage(schedules=1)
    return Usage(1, 1, runs_per_day(job.spec.schedule))


def check_limits(tx: Transaction, agent: Agent, job: Job, before: Usage) -> None:
    """Refuse a change to `job` that takes the agent past one of its limits.

    Only growth is refused, so an agent that is over a lowered limit can still cut back.

    The caller saves the agent, which orders racing edits. A worker's write adds no usage.
    """
    others = [usage_of(other) for other in tx.peek(JOBS, live_job_ids(agent)) if other.id != job.id]
    for index, (limit, now) in enumerate(zip(limits(tx.policy), usage_of(job), strict=True)):
        total = now + sum(usage[index] for usage in others)
        if now > before[index] and total > limit:
            what = Usage._fields[index].replace("_", " ")
            raise Refusal(
                "invalid_request",
                f"The agent would have {total} {what}, its primary cadence included, and the "
                f"limit is {limit}. Delete, disable or slow another first.",
                limit=limit,
            )
