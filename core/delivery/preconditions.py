"""Asks the preconditions whether an occurrence may go out, and holds two of them."""

from agentcron.core.delivery.deadlines import LONGEST_UNLEASED_MS
from agentcron.core.delivery.interfaces import (
    Objection,
    Precondition,
    Skip,
    extensions_of,
    target_of,
)
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction

WAIT_FOR_TURN_MS = 3000


def first_objection(
    tx: Transaction, job: Job, *, after: Precondition | None = None
) -> Objection | None:
    """What the first precondition to object says. With `after`, only the later ones are asked."""
    preconditions = extensions_of(tx).preconditions
    for precondition in preconditions[preconditions.index(after) + 1 if after else 0 :]:
        if objection := precondition(tx, job):
            return objection
    return None


def overlap(tx: Transaction, job: Job) -> Skip | None:
    """Skip an occurrence while an earlier run is under way, if the job wants that."""
    # A backfill is always busy, so an occurrence waits its turn behind that run, if it can.
    backfill = job.progress.backfill
    gives_way = backfill.run_id if backfill and may_take_long(job) else None
    is_busy = any(run.is_under_way and run.id != gives_way for run in job.open_runs)
    return Skip("overlap") if is_busy and forbids_overlap(tx, job) else None


def forbids_overlap(tx: Transaction, job: Job) -> bool:
    options = job.spec.options
    if job.spec.fires_once:
        usual = "allow"  # No later occurrence would stand in for a timer's only one.
    else:
        is_long_work = options.completion_timeout_sec is not None or may_take_long(job)
        usual = "skip" if is_long_work else target_of(tx, job.target).usual_overlap
    return (options.overlap or usual) == "skip"


def may_take_long(job: Job) -> bool:
    return job.spec.settings.timeout_ms > LONGEST_UNLEASED_MS


def waits_its_turn(tx: Transaction, job: Job, run: Run) -> bool:
    """Put the attempt off while another is in flight, and say whether it was.

    It is for what `overlap` cannot skip: a retry, a timer, or a run that someone asked for.
    """
    is_timer = job.spec.fires_once and job.spec.options.overlap is None
    if not (
        any(it.is_in_flight for it in job.open_runs) and (is_timer or forbids_overlap(tx, job))
    ):
        return False
    run.attempts[-1].due_at_ms = tx.now_ms + WAIT_FOR_TURN_MS
    return True


def budget(tx: Transaction, job: Job) -> Skip | None:
    """Skip an occurrence if the job has had its runs for the last 24 hours."""
    return Skip("max_runs_per_day") if job.budget_wait_ms(tx.now_ms) else None
