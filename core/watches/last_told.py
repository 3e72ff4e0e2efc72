"""Keeps track of the last value that a watch's receiver was told, or is being told."""

from agentcron.core.jobs.events import AttemptStarted, RunEnded
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Check, Watch
from agentcron.core.storage.transaction import Transaction


def note_sent(tx: Transaction, event: AttemptStarted) -> None:
    check = event.run.check
    if check and (watch := _watch_behind(event.job, check)):
        check.turn = watch.next_turn()


def note_delivered(tx: Transaction, event: RunEnded) -> None:
    check = event.run.check
    if check is None or check.reading is None:
        return
    if event.run.status != "succeeded":
        if check.compared_with:  # The next check tells of this change, as it stands by then.
            check.reading = None
        return
    watch = _watch_behind(event.job, check)
    # Long work may end after a later trigger's, and is then not the last thing delivered.
    if watch and check.turn > watch.delivered_turn:
        watch.delivered_fingerprint, watch.delivered_turn = check.reading.fingerprint, check.turn
        if watch.seen and watch.seen.reading.fingerprint == watch.delivered_fingerprint:
            watch.seen.reading.change_json = None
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
    """The job's watch, unless it has been replaced since this check."""
    return job.watch if job.watch and job.watch.edition == check.edition else None
