"""Triggers for a consumer with no public URL. The worker offers them, and the consumer takes one.

Until it is taken, a run has no number and has used nothing: no attempt, no budget, none of
max_runs.
"""

from typing import NamedTuple

from agentcron.core.agents.agent import AGENTS, Agent, all_job_ids
from agentcron.core.base.errors import invalid_state
from agentcron.core.base.instants import DAY_MS
from agentcron.core.delivery import attempts, completions
from agentcron.core.delivery.triggers import trigger_for
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import TAKEN_WITHIN_MS, Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction

OFFER_LIFETIME_MS = 7 * DAY_MS
LEASE_SEC = range(1, 3600 + 1)
DEFAULT_LEASE_SEC = 60


class Lease(NamedTuple):
    headers: dict[str, str]
    body: bytes
    complete_url: str
    expires_at_ms: int
    completion_timeout_sec: int


def offer_or_expire(tx: Transaction, job: Job, run: Run) -> None:
    attempt = run.attempts[-1]
    if attempt.offered_at_ms is None:
        attempt.offered_at_ms, attempt.overdue_at_ms = tx.now_ms, tx.now_ms + OFFER_LIFETIME_MS
        return
    attempt.outcome, job.untaken_since_ms = "cancelled", None
    run.missed_count = run.missed_count or int(not run.number)
    lifecycle.end_run(tx, job, run, "failed" if run.number else "missed", "not_taken")


def note_untaken(tx: Transaction, job: Job) -> None:
    if (at_ms := job.untaken_at_ms) is None or at_ms > tx.now_ms:
        return
    if _is_consumer_busy(tx, job):
        job.attended_at_ms = tx.now_ms
    else:
        job.untaken_since_ms = at_ms - TAKEN_WITHIN_MS


def _is_consumer_busy(tx: Transaction, job: Job) -> bool:
    """Whether it holds a lease. An agent's schedules share one inbox."""
    agents = tx.peek(AGENTS, [job.owner.agent_id] if job.owner else [])
    others = tx.peek(JOBS, [id_ for agent in agents for id_ in all_job_ids(agent) if id_ != job.id])
    return any(
        run.is_in_flight and run.wake_at_ms > tx.now_ms
        for each in (job, *others)
        for run in each.open_runs
    )


def take(
    tx: Transaction, webhook_job: Job, jobs: list[Job], agent: Agent | None, lease_sec: int
) -> Lease | None:
    """The oldest trigger on offer among `jobs`. Of racing consumers, one commits."""
    if not webhook_job.inbox:
        raise invalid_state("Triggers go to a webhook here, so there is no inbox to take from.")
    offers = [
        (run.id, job.id) for job in jobs for run in job.unheld_runs if _can_take(tx, job, run)
    ]
    for run_id, job_id in sorted(offers):
        # Read again, this time as a condition of the commit.
        job = tx.get(JOBS, job_id)
        for run in job.unheld_runs if job else ():
            if job and run.id == run_id:
                return _lease(tx, job, run, webhook_job, agent, lease_sec)
    return None


def _can_take(tx: Transaction, job: Job, run: Run) -> bool:
    """Several can be on offer with room for only one, since none counts until it is taken."""
    has_room = not job.has_run_enough and not job.budget_wait_ms(tx.now_ms)
    return run.is_on_offer and (run.number > 0 or has_room)


def _lease(
    tx: Transaction, job: Job, run: Run, webhook_job: Job, agent: Agent | None, lease_sec: int
) -> Lease:
    attempts.start(tx, job, run)
    job.untaken_since_ms = None
    expires_at_ms = completions.lease_end_ms(tx, job, run.attempts[-1], lease_sec)
    attempts.accept(tx, run, until_ms=expires_at_ms)
    headers, body = trigger_for(tx, job, run, webhook_job, agent).stamp(tx.now_ms)
    save_job(tx, job)
    url = completions.complete_url(tx, job, run)
    return Lease(headers, body, url, expires_at_ms, completions.longest_attempt_sec(job))
