"""What has gone wrong with a job, as far as its own record shows."""

from typing import Literal, NamedTuple

from agentcron.core.base.instants import DAY_MS
from agentcron.core.jobs.causes import HAND_ON_PREFIX
from agentcron.core.jobs.job import Job

FINISHED_TROUBLE_SHOWN_MS = 7 * DAY_MS
STILL_RUNNING = "still_running"


class Trouble(NamedTuple):
    state: Literal["unattended", "failing", "retrying", "missed"]
    cause: str
    since_ms: int


def trouble_of(job: Job) -> Trouble | None:
    """The job's most pressing trouble. Only a run that goes well clears it."""
    if job.status == "deleted":
        return None
    if job.target.untaken_since_ms is not None:
        return Trouble("unattended", "not_taken", job.target.untaken_since_ms)
    retrying = None
    for run in job.open_runs:
        if run.is_in_flight and run.attempts[-1].error:
            return Trouble("failing", STILL_RUNNING, run.due_at_ms)
        if run.is_retrying:
            retrying = Trouble("retrying", run.last_error or "", run.due_at_ms)
    if job.failures.since_ms is not None:
        cause = retrying.cause if retrying else job.failures.last_cause
        return Trouble("failing", cause or "failed", job.failures.since_ms)
    if job.failures.hand_on:
        return Trouble("failing", HAND_ON_PREFIX + job.failures.hand_on[1], job.failures.hand_on[0])
    if retrying is None and job.failures.last_miss:
        return Trouble("missed", job.failures.last_miss[1], job.failures.last_miss[0])
    return retrying


def trouble_shown_until_ms(job: Job) -> int | None:
    """When a finished job's trouble leaves the lists, since no later run can clear it."""
    is_finished = job.status == "completed" or (job.named is not None and not job.named.enabled)
    ended_at_ms = max(job.updated_at_ms, job.failures.last_miss[0] if job.failures.last_miss else 0)
    return (
        ended_at_ms + FINISHED_TROUBLE_SHOWN_MS if is_finished and not job.progress.runs else None
    )
