"""Runs that someone asks for. They leave the timetable alone, and supersede nothing."""

from agentcron.core.base.errors import invalid_state, rate_limited
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.delivery.interfaces import extensions_of, target_of
from agentcron.core.delivery.preconditions import first_objection
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import RUNS, save_job
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.storage.rate_limits import spend
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.spending import hold_on, refuse_if_held

PER_MINUTE = 6
MAX_OPEN = 10
MAX_ATTEMPTS = 30
RESENDABLE: tuple[RunStatus, ...] = ("failed", "superseded", "missed")

_COMPLETED = "The job has completed. Raise max_runs, or give it a new schedule."


def run_now(tx: Transaction, job: Job) -> Run:
    """Start a run now. Only a watch's check comes before it: an overlap does not rule it out."""
    extensions_of(tx).owner_of(tx, job).require_running()
    if job.status == "completed":
        raise invalid_state(_COMPLETED)
    _require_room(tx, job)
    refuse_if_held(tx, hold_on(tx, job))
    _admit(tx, job)
    run = start_run(tx, job, first_objection(tx, job), tx.now_ms, "manual")
    run.is_requested = True
    if job.owner and not run.number:
        # It may end with no number, and its agent must still know that this job has a log.
        job.progress.last_occurrence_ms = job.progress.last_occurrence_ms or job.created_at_ms
    lifecycle.apply_run_limit(tx, job)
    save_job(tx, job)
    return run


def retry_run(tx: Transaction, job: Job, run: Run) -> None:
    """Send a run that did not get through again, under the same delivery id."""
    check_resendable(tx, job, run)
    _admit(tx, job)
    reopen(tx, job, run, tx.now_ms)
    save_job(tx, job)


def check_resendable(tx: Transaction, job: Job, run: Run) -> None:
    extensions_of(tx).owner_of(tx, job).require_running()
    if run.status not in RESENDABLE:
        raise invalid_state(
            f"The run is {run.status}. Only a failed, superseded or missed one can be sent again."
        )
    if run.check and run.check.compared_with and run.number:
        raise invalid_state("The next check sends this change again. To check now, run the job.")
    if not run.number and (run.check or job.watch):
        raise invalid_state("The run has no checked value to send. Start a new run.")
    if run.attempts_used >= MAX_ATTEMPTS:
        raise invalid_state(f"The run has had {MAX_ATTEMPTS} attempts. Start a new one.")
    if not run.number:
        _require_room(tx, job)
    refuse_if_held(tx, hold_on(tx, job))


def reopen(tx: Transaction, job: Job, run: Run, due_at_ms: int) -> None:
    """Take a run out of the log, and give it an attempt at `due_at_ms`. The job is not saved."""
    tx.delete(RUNS, run.id, scope=job.id)
    lifecycle.reopen_run(tx, job, run)
    set_due(run, due_at_ms)
    if not run.number:
        target_of(tx, job.target).admit(tx, job, run)
        lifecycle.apply_run_limit(tx, job)


def set_due(run: Run, due_at_ms: int) -> None:
    """Time a waiting run's attempt. If it has never left, its lateness counts from then."""
    run.attempts[-1].due_at_ms = max(due_at_ms, run.scheduled_at_ms)
    if not run.attempts_made:
        run.first_retried_at_ms = due_at_ms


def _require_room(tx: Transaction, job: Job) -> None:
    if job.has_run_enough:
        raise invalid_state(_COMPLETED)
    if wait_ms := job.budget_wait_ms(tx.now_ms):
        raise rate_limited("The job has used its max_runs_per_day.", wait_ms=wait_ms)


def _admit(tx: Transaction, job: Job) -> None:
    if sum(run.is_requested for run in job.open_runs) >= MAX_OPEN:
        raise rate_limited(f"{MAX_OPEN} runs that you asked for are still open.", wait_ms=MINUTE_MS)
    allowance = spend(tx, f"run:{job.id}", per_minute=PER_MINUTE)
    if not allowance.granted:
        raise rate_limited(
            f"A job takes {PER_MINUTE} runs and retries on request in a minute. Wait, then retry.",
            wait_ms=allowance.resets_in_ms,
        )
