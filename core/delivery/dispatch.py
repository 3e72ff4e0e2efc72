"""Turns one occurrence into a run, or into a miss. Every kind of job comes through here."""

from agentcron.core.delivery.interfaces import Objection, Probe, Skip, target_of
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run, RunKind
from agentcron.core.jobs.watch_state import Check
from agentcron.core.schedules.schedule import Stretch
from agentcron.core.storage.transaction import Transaction


def dispatch(
    tx: Transaction,
    job: Job,
    objection: Objection | None,
    at_ms: int,
    kind: RunKind = "scheduled",
    missed_count: int = 0,
) -> Run | None:
    """Open the run for the occurrence at `at_ms`, unless a precondition rules it out."""
    if isinstance(objection, Skip):
        lifecycle.log_missed(tx, job, Stretch(missed_count or 1, at_ms), objection.cause)
        return None
    if objection is None:  # What a watch's run supersedes waits for its check.
        supersede_earlier(tx, job)
    # The run just superseded may have been the failure that disables the job.
    if job.status != "active":
        return None
    return start_run(tx, job, objection, at_ms, kind, missed_count)


def start_run(
    tx: Transaction,
    job: Job,
    objection: Objection | None,
    at_ms: int,
    kind: RunKind,
    missed_count: int = 0,
) -> Run:
    """Open a run, and hand it to the job's target or, if one comes first, to a check."""
    run = lifecycle.open_run(tx, job, at_ms, kind, missed_count)
    if isinstance(objection, Probe):
        run.check = Check(objection.watch.edition, due_at_ms=run.due_at_ms)
    else:
        target_of(tx, job.target).admit(tx, job, run)
    return run


def supersede_earlier(tx: Transaction, job: Job) -> None:
    """End the runs that are still waiting, since a newer one is about to replace them."""
    for earlier in job.open_runs:
        in_backlog = earlier.kind == "catchup" and job.spec.settings.catchup_policy == "run_all"
        # These are work of their own, which no later occurrence stands in for.
        stands_alone = earlier.is_initial or earlier.is_requested or earlier.is_long_work
        if earlier.status == "pending" and not (in_backlog or stands_alone or earlier.is_checking):
            lifecycle.overtake(tx, job, earlier, "superseded", "next_occurrence_dispatched")
