"""How a watch follows its runs, so that it knows what its agent was told last."""

from agentcron.core.base.identifiers import new_id
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run, RunKind, RunStatus
from agentcron.core.jobs.watch_state import Check, Watch
from agentcron.core.storage.transaction import Transaction


def watch_of(job: Job) -> Watch | None:
    return job.named.watch if job.named else None


def open_check(tx: Transaction, job: Job, watch: Watch, at_ms: int, kind: RunKind) -> Run:
    """A run with no number. It counts for nothing unless its check wakes the agent."""
    run = Run(
        id=new_id("run", at_ms, tx.random),
        number=0,
        scheduled_at_ms=at_ms,
        occurrence_id=None if kind == "manual" else lifecycle.occurrence_id(job, at_ms),
        kind=kind,
        attempts=[lifecycle.first_attempt(tx, job, at_ms)],
        check=Check(watch.edition),
    )
    job.runs.append(run)
    if kind != "manual":
        job.last_occurrence_ms = max(at_ms, job.last_occurrence_ms)
    return run


def end_unsent(tx: Transaction, job: Job, run: Run, status: RunStatus, reason: str) -> None:
    lifecycle.end_run(tx, job, run, status, reason)
    run.attempts = []


def note_sent(job: Job, check: Check) -> None:
    if watch := _watch_behind(job, check):
        check.turn = watch.next_turn()


def note_delivered(job: Job, check: Check) -> None:
    """Long work may end after a later trigger's, and is then not the last thing delivered."""
    assert check.reading
    watch = _watch_behind(job, check)
    if watch and check.turn > watch.delivered_turn:
        watch.delivered_fingerprint, watch.delivered_turn = check.reading.fingerprint, check.turn
    check.reading = None


def last_told(job: Job, watch: Watch) -> tuple[str | None, Run | None]:
    """The fingerprint of the last value, delivered or on its way, and the open run that has it."""
    turn, fingerprint, carrier = watch.delivered_turn, watch.delivered_fingerprint, None
    for run in job.open_runs:
        check = run.check
        if check and check.reading and check.edition == watch.edition and check.turn > turn:
            turn, fingerprint, carrier = check.turn, check.reading.fingerprint, run
    return fingerprint, carrier


def _watch_behind(job: Job, check: Check) -> Watch | None:
    watch = watch_of(job)
    return watch if watch and watch.edition == check.edition else None
