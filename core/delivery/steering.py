"""Applying a directive. The owner's word and the job's limits outrank it."""

from agentcron.core.base.instants import format_instant
from agentcron.core.delivery.directives import Directive
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.pacing import Steering
from agentcron.core.jobs.runs import Run, SteeringResult
from agentcron.core.schedules.schedule import MIN_SPACING_MS
from agentcron.core.storage.transaction import Transaction


def steer(tx: Transaction, job: Job, run: Run, directive: Directive | None) -> None:
    """Do what the directive asks, and note in the open run what was done or why it was not."""
    if directive is None:
        return
    result = run.steering = run.steering or SteeringResult()
    if not job.spec.options.steerable:
        result.not_applied = "The job is not steerable. Set steerable to true."
        return
    if job.status == "deleted":
        result.not_applied = "The job has been deleted."
        return
    state = job.progress.steering = job.progress.steering or Steering()
    result.is_unreadable = directive.problem is not None
    if directive.problem or run.number < state.run_number:
        result.not_applied = directive.problem or "A later run has steered since."
        return
    state.run_number, result.not_applied = run.number, None
    if directive.note is not None:
        state.note, result.note_saved = tx.cipher.seal(directive.note), True
    if directive.next_at_ms is None and not directive.stop:
        return
    result.not_applied = _outranked_by(job, run, result)
    if result.not_applied and directive.next_at_ms is not None and job.spec.is_loop:
        # Not the time, but its pace is still the best guess at when to go on.
        state.pace_ms = state.pace_ms or max(directive.next_at_ms - tx.now_ms, MIN_SPACING_MS)
    if result.not_applied is None and directive.next_at_ms is not None:
        _set_next(tx, job, run, state, result, directive.next_at_ms)
    elif result.not_applied is None:
        result.stopped = True
        lifecycle.stop_by_reply(tx, job)


def _outranked_by(job: Job, run: Run, result: SteeringResult) -> str | None:
    if result.stopped or result.next_at_ms is not None:
        return "This run has already steered, and does so only once."
    if run.edit_count != job.progress.edit_count:
        return "The job was paused or edited after this run began."
    if not job.is_enabled:
        return f"The job is not running. {explain(job.status_reason or 'schedule_disabled')}."
    return None


def _set_next(
    tx: Transaction, job: Job, run: Run, state: Steering, result: SteeringResult, asked_ms: int
) -> None:
    began_ms = (run.first_sent.sent_at_ms if run.first_sent else None) or run.scheduled_at_ms
    at_ms = max(
        asked_ms, tx.now_ms + 1, max(began_ms, job.progress.last_occurrence_ms) + MIN_SPACING_MS
    )
    # This host's clock may be behind the one by which the run began.
    pace_ms = max(at_ms - max(tx.now_ms, began_ms), MIN_SPACING_MS)
    next_ms = job.spec.options.earliest_ms(at_ms)
    if job.spec.options.ends_at_ms is not None and next_ms > job.spec.options.ends_at_ms:
        result.not_applied = f"{format_instant(next_ms)} is after ends_at."
        state.pace_ms = pace_ms  # Or a loop would wake sooner than it asked to.
        return
    result.next_at_ms = next_ms
    result.postponed = result.next_at_ms > asked_ms
    result.asked_at_ms = asked_ms if result.postponed else None
    lifecycle.disarm(tx, job, "steered")
    state.at_ms, state.pace_ms = result.next_at_ms, pace_ms
    lifecycle.advance(tx, job, tx.now_ms)
    job.mark_revised(tx.now_ms)
