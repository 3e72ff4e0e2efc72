"""Sends many runs again after an outage, spread out so that their receiver is not flooded."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery.interfaces import target_of
from agentcron.core.delivery.preconditions import forbids_overlap
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.causes import RUN_STOPPED
from agentcron.core.jobs.events import RunEnded
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS, run_of, save_job
from agentcron.core.jobs.runs import Run
from agentcron.core.management import requested_runs
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

SPACING_MS = 100
MAX_OPEN_PER_JOB = 1000
"""Open runs are kept inside their job, so each one slows every write of it."""
RUNS_PER_COMMIT = 25


class ResendQueue(Stored):
    """When a member's next resent run may leave. It holds many calls to one pace."""

    free_at_ms: int


RESEND_QUEUES = Table("resend-queues", ResendQueue, expiry=lambda queue: queue.free_at_ms)


class Resent(NamedTuple):
    runs: int
    skipped: int


class Chosen(NamedTuple):
    """A run as someone saw it. If it has left since, it is not the failure that they chose."""

    run_id: str
    job_id: str
    attempts_made: int


def choose(job: Job, run: Run) -> Chosen:
    return Chosen(run.id, job.id, run.attempts_made)


def is_lost(job: Job, run: Run) -> bool:
    """Whether its owner wanted it delivered. A miss for a pause or an overlap was meant."""
    return run.status != "missed" or lifecycle.is_a_loss(job, run.final_reason or "")


def resend_all(engine: Engine, member_id: str, chosen: Iterable[Chosen]) -> Resent:
    """Send the runs again, oldest first. One that is no longer resendable is skipped."""
    runs = sorted(chosen)
    count = 0
    for start in range(0, len(runs), RUNS_PER_COMMIT):
        batch = runs[start : start + RUNS_PER_COMMIT]
        count += engine.transact(partial(_resend_batch, member_id=member_id, runs=batch))
    return Resent(count, len(runs) - count)


def start_next(tx: Transaction, event: RunEnded) -> None:
    """Where resent runs take turns, let the next one go now that this one has ended."""
    job, ended = event
    has_had_turn = ended.status in ("succeeded", "failed") or ended.final_reason == RUN_STOPPED
    if not (has_had_turn and (job.access.member_id or job.target.name)):
        return
    runs = job.open_runs
    waiting = [run for run in runs if run.is_requested and run.is_waiting]
    if waiting and _turn_ms(tx, job) and not any(run.is_in_flight for run in runs):
        first = min(waiting, key=lambda run: run.wake_at_ms)
        requested_runs.set_due(first, min(first.wake_at_ms, tx.now_ms + SPACING_MS))


def _resend_batch(tx: Transaction, member_id: str, runs: list[Chosen]) -> int:
    tx.prefetch(key for run, job, _ in runs for key in (JOBS.key(job), RUNS.key(run, job)))
    queue = tx.get(RESEND_QUEUES, member_id) or ResendQueue(tx.now_ms)
    changed: dict[str, Job] = {}
    count = 0
    for run_id, job_id, attempts_made in runs:
        job = tx.get(JOBS, job_id)
        run = run_of(tx, job, run_id) if job else None
        if job and run and run.attempts_made == attempts_made and may_resend(tx, job, run):
            requested_runs.reopen(tx, job, run, max(queue.free_at_ms, _next_turn_ms(tx, job)))
            queue.free_at_ms += SPACING_MS
            changed[job_id] = job
            count += 1
    for job in changed.values():
        save_job(tx, job)
    if count:
        tx.put(RESEND_QUEUES, member_id, queue)
    return count


def may_resend(tx: Transaction, job: Job, run: Run) -> bool:
    if job.status in ("paused", "deleted") or len(job.progress.runs) >= MAX_OPEN_PER_JOB:
        return False
    try:
        requested_runs.check_resendable(tx, job, run)
    except Refusal:
        return False
    return True


def _turn_ms(tx: Transaction, job: Job) -> int:
    """The longest that one attempt can take, if the job's runs must not overlap. Otherwise 0."""
    # An inbox's consumer sets its own pace, and `start_next` does not see an agent's jobs.
    if job.owner or target_of(tx, job.target).delivery == "inbox" or not forbids_overlap(tx, job):
        return 0
    return job.spec.settings.timeout_ms + (job.spec.options.completion_timeout_sec or 0) * SECOND_MS


def _next_turn_ms(tx: Transaction, job: Job) -> int:
    """When the job's open runs will surely have had their turns. `start_next` brings it forward."""
    if not (turn_ms := _turn_ms(tx, job)):
        return 0
    starts_ms = [max(run.attempts[-1].due_at_ms, tx.now_ms) for run in job.open_runs]
    return max(starts_ms) + turn_ms if starts_ms else 0
