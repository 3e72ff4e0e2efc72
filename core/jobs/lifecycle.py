"""Every change to the status of a job or a run.

    pending_verification -> active                    the webhook answers its challenge
    active -> paused                                  by its owner, a 410 or a reply
    active -> disabled                                by failing for long enough
    paused, disabled -> active                        resumed, from the next point or an owed timer
    active -> completed                               the last run is dispatched
    completed -> active                               max_runs is raised, or the timing changed
    any -> deleted                                    for good

Only an active job has a next occurrence, and only once its credentials are issued. An agent's job
is active until it is deleted: it is switched off by `named.enabled`, or suspended with its agent.

A run is pending until it ends, and only one that did not get through can be reopened. An attempt
in flight finishes and is recorded, unless someone stops its run.
"""

from typing import Literal

from agentcron.core.base.errors import invalid_state
from agentcron.core.base.identifiers import derived_id, new_id
from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.causes import (
    OUTSIDE_WINDOW,
    PERIODS_SKIPPED,
    RUN_STOPPED,
    SKIPPED_BY_POLICY,
)
from agentcron.core.jobs.credentials import Access
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.events import JobDisabled, RunEnded
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.pacing import FIRST_PACE_MS, PreviousRun, Steering, spend_budget
from agentcron.core.jobs.runs import Attempt, Run, RunKind, RunStatus
from agentcron.core.schedules.schedule import MIN_SPACING_MS, Once, Stretch
from agentcron.core.storage.transaction import Transaction

CLAIM_WINDOW_MS = HOUR_MS
MAX_OWED_RUNS = 20
"""A job whose every run kills its worker must not pile them up for ever."""
FAILURES_TO_DISABLE = 20
FAILING_SPAN_TO_DISABLE_MS = DAY_MS

MAX_RUNS_REACHED = "max_runs_reached"
CREDENTIALS_UNCLAIMED = "credentials_unclaimed"
UNREADABLE_DIRECTIVE = "unreadable_directive"

_UNWANTED_MISSES = (
    OUTSIDE_WINDOW,
    SKIPPED_BY_POLICY,
    PERIODS_SKIPPED,
    "behind_backlog",
    "not_taken",
)
_WITHHELD = ("overlap", "max_runs_per_day")


# Starting


def await_claim(tx: Transaction, job: Job) -> None:
    """Give the owner of a newly verified job an hour to claim its credentials."""
    _set_status(tx, job, "active")
    job.access.claim_by_ms = tx.now_ms + CLAIM_WINDOW_MS


def expire_unclaimed(tx: Transaction, job: Job) -> bool:
    """Delete the job if that hour is over, and say whether it was."""
    access = job.access
    is_over = access.claim_by_ms is not None and access.claim_by_ms <= tx.now_ms
    if is_over:
        delete(tx, job, CREDENTIALS_UNCLAIMED)
        # The setup token stays, so that its holder can learn what happened.
        job.access.setup_token_digest = access.setup_token_digest
    return is_over


def start(tx: Transaction, job: Job) -> None:
    """Set a new job going, now that its credentials are issued."""
    job.access.claim_by_ms = None
    job.spec.schedule = job.spec.schedule.started_at(tx.now_ms)
    activate(tx, job)


def activate(tx: Transaction, job: Job) -> None:
    _set_status(tx, job, "active")
    arm(tx, job)


def resume(tx: Transaction, job: Job) -> None:
    if job.status not in ("active", "paused", "disabled"):
        advice = " Raise max_runs to run it again." if job.status_reason == MAX_RUNS_REACHED else ""
        raise invalid_state(f"The job is {job.status}, and cannot be resumed.{advice}")
    if job.status != "active":
        # The count toward disabling starts again, but it is failing until a run succeeds.
        job.failures.in_a_row, job.failures.since_ms = 0, job.failures.since_ms and tx.now_ms
        activate(tx, job)


def unsuspend(tx: Transaction, job: Job) -> None:
    """Let the job go on, now that its agent is running again."""
    assert job.owner
    job.owner.suspended = False
    arm(tx, job)


def arm(tx: Transaction, job: Job) -> None:
    """Give a job that has no next occurrence one, unless it is switched off."""
    if job.progress.next_run_at_ms is None:
        job.progress.armed_at_ms = tx.now_ms
        if job.is_enabled:
            advance(tx, job, job.resumes_after_ms(tx.now_ms))


def advance(tx: Transaction, job: Job, past_ms: int) -> None:
    """Move on to the first occurrence after `past_ms`, or complete if there is to be none."""
    past_ms = max(past_ms, job.progress.last_occurrence_ms)
    next_ms = job.timing.next_after(past_ms)
    awaits_directive = job.awaits_directive
    if next_ms is None and job.spec.is_loop and not awaits_directive:
        next_ms = _keep_pace(job, max(past_ms, tx.now_ms))
    is_finished = next_ms is None and not awaits_directive
    job.progress.next_run_at_ms = None if job.is_suspended else next_ms
    if job.owner:
        if job.named and is_finished and isinstance(job.spec.schedule, Once):
            job.named.enabled = False
    elif is_finished:
        _complete(tx, job, "schedule_finished")
    elif job.has_run_enough:
        _complete(tx, job, MAX_RUNS_REACHED)


def apply_run_limit(tx: Transaction, job: Job) -> None:
    """Complete or restart the job, after max_runs or its count of runs has changed."""
    if job.status == "active" and job.has_run_enough:
        _complete(tx, job, MAX_RUNS_REACHED)
    elif job.status_reason == MAX_RUNS_REACHED and not job.has_run_enough:
        activate(tx, job)


# Stopping


def pause(tx: Transaction, job: Job, reason: str) -> None:
    if job.status not in ("active", "paused", "disabled"):
        raise invalid_state(f"The job is {job.status}, so there is nothing to pause.")
    if job.status != "paused":
        _set_status(tx, job, "paused", reason)
        _stop(tx, job, "job_paused")


def webhook_gone(tx: Transaction, job: Job) -> None:
    if _stops_itself(job):
        pause(tx, job, "webhook_gone_410")


def stop_by_reply(tx: Transaction, job: Job) -> None:
    """Pause the job, or switch off the named schedule, because its receiver asked."""
    if job.named is None:
        pause(tx, job, "stopped_by_reply")
        return
    disarm(tx, job, "schedule_disabled")
    job.named.enabled, job.named.stopped_by_reply = False, True
    job.mark_revised(tx.now_ms)


def suspend(tx: Transaction, job: Job, cause: str, *, cancel_runs: bool) -> None:
    """Stop the job along with its agent. Runs that are not cancelled wait."""
    assert job.owner
    job.owner.suspended, job.owner.initial_due_at_ms = True, None
    _stop(tx, job, cause, cancel_runs=cancel_runs)


def delete(tx: Transaction, job: Job, reason: str) -> None:
    """Stop the job for good, and forget its secrets and all that its owner wrote."""
    _set_status(tx, job, "deleted", reason)
    _stop(tx, job, "job_deleted")
    if verification := job.target.verification:
        verification.candidate = verification.request = None
    job.target = Destination(job.target.kind, job.target.name, verification=verification)
    job.access = Access(member_id=job.access.member_id)
    job.spec.payload = job.spec.prompt = job.progress.steering = job.progress.session = None
    job.watch = None


def delete_named(tx: Transaction, job: Job) -> None:
    """Delete a named schedule. A run that has begun keeps its retries, and what they need."""
    _set_status(tx, job, "deleted")
    disarm(tx, job, "schedule_deleted")


def disarm(tx: Transaction, job: Job, cause: str, *, keeps_timer: bool = False) -> None:
    """Take away the next occurrence. What was due is logged as missed, so none goes unrecorded.

    With `keeps_timer`, a one-time job's occurrence is not missed: `arm` brings it back.
    """
    if not (keeps_timer and isinstance(job.spec.schedule, Once)):
        log_missed(tx, job, unrecorded(job, until_ms=tx.now_ms), cause)
    job.progress.next_run_at_ms, job.progress.backlogged = None, False
    job.progress.held_until_ms = 0


def _stop(tx: Transaction, job: Job, cause: str, *, cancel_runs: bool = True) -> None:
    disarm(tx, job, cause, keeps_timer=job.status != "deleted")
    job.progress.edit_count += 1
    if job.progress.backfill:
        job.progress.backfill.stop(cause)
    for run in job.open_runs if cancel_runs else ():
        overtake(tx, job, run, "cancelled", cause)


def _stops_itself(job: Job) -> bool:
    """Whether failures may stop it. An agent's schedule is for its owner alone to stop."""
    return job.status == "active" and job.owner is None


def _complete(tx: Transaction, job: Job, reason: str) -> None:
    _set_status(tx, job, "completed", reason)
    job.progress.next_run_at_ms, job.progress.backlogged = None, False


def _set_status(tx: Transaction, job: Job, status: JobStatus, reason: str | None = None) -> None:
    job.status, job.status_reason, job.updated_at_ms = status, reason, tx.now_ms


# Runs


def occurrence_id(job: Job, at_ms: int) -> str:
    return derived_id("dlv", at_ms, job.id)


def open_run(tx: Transaction, job: Job, at_ms: int, kind: RunKind, missed_count: int = 0) -> Run:
    """Add a run to the job. It counts for nothing until `number_run`."""
    progress = job.progress
    run = Run(
        id=new_id("run", at_ms, tx.random),
        number=0,
        scheduled_at_ms=at_ms,
        occurrence_id=None if kind == "manual" else occurrence_id(job, at_ms),
        kind=kind,
        missed_count=missed_count,
        # Lateness counts from when the job was free to fire.
        attempts=[Attempt(due_at_ms=max(at_ms, min(progress.free_at_ms, tx.now_ms)))],
        edit_count=progress.edit_count,
    )
    progress.runs.append(run)
    if kind != "manual":
        progress.last_occurrence_ms = max(at_ms, progress.last_occurrence_ms)
    return run


def reopen_run(tx: Transaction, job: Job, run: Run) -> None:
    """Make a run that has ended pending again, with an attempt that is due now."""
    if run.status == "missed":
        run.kind = "catchup"
    run.has_failed_before |= run.status in ("failed", "superseded") and run.number > 0
    run.status, run.is_requested = "pending", True
    run.final_at_ms = run.final_reason = run.overtaken = None
    if not run.attempts_made:
        run.first_retried_at_ms = tx.now_ms
    if run.attempts and run.attempts[-1].outcome == "cancelled" and not run.attempts[-1].sent_at_ms:
        run.attempts.pop()  # It never left, so it must not use up an attempt's number.
    # This host's clock may be behind that of the worker that sent it.
    run.attempts.append(Attempt(due_at_ms=max(tx.now_ms, run.scheduled_at_ms)))
    job.progress.runs.append(run)


def number_run(tx: Transaction, job: Job, run: Run) -> None:
    """Give the run its number. From here on it counts, toward max_runs and the budget."""
    job.progress.run_count += 1
    if (
        job.progress.run_count == 1
        or tx.policy.retention_days < job.progress.shortest_retention_days
    ):
        job.progress.shortest_retention_days = tx.policy.retention_days
    run.number, run.edit_count = job.progress.run_count, job.progress.edit_count
    # By its instant, so that a daily job's budget has room again at the same time each day.
    is_punctual = run.kind == "scheduled" and tx.now_ms - run.scheduled_at_ms < MIN_SPACING_MS
    at_ms = run.scheduled_at_ms if is_punctual else tx.now_ms
    spend_budget(job.progress.budget_spent_at_ms, job.spec.options.max_runs_per_day, at_ms)
    if job.has_run_enough:
        for untaken in job.open_runs:
            if not untaken.number:
                untaken.attempts[-1].outcome = "cancelled"
                end_run(tx, job, untaken, "cancelled", MAX_RUNS_REACHED)


def log_missed(tx: Transaction, job: Job, points: Stretch, cause: str) -> Run | None:
    """Log a stretch of occurrences as one missed run, dated at the last of them."""
    if points.last_ms is None:
        return None
    run = Run(
        id=new_id("run", points.last_ms, tx.random),
        number=0,
        scheduled_at_ms=points.last_ms,
        occurrence_id=occurrence_id(job, points.last_ms),
        missed_count=points.size,
        found_missed_at_ms=tx.now_ms,
    )
    job.progress.runs.append(run)
    job.progress.last_occurrence_ms = max(points.last_ms, job.progress.last_occurrence_ms)
    end_run(tx, job, run, "missed", cause)
    _set_pace(job, run)
    return run


def unrecorded(job: Job, *, until_ms: int) -> Stretch:
    """The occurrences up to and including `until_ms` that the job still owes."""
    first_ms = job.progress.next_run_at_ms
    if first_ms is None or first_ms > until_ms:
        return Stretch(0, None)
    second_ms = job.timing.next_after(first_ms)
    if second_ms is None or second_ms > until_ms:
        return Stretch(1, first_ms)
    later = job.timing.stretch(first_ms, until_ms)
    return Stretch(1 + later.size, later.last_ms)


def overtake(
    tx: Transaction, job: Job, run: Run, status: Literal["superseded", "cancelled"], reason: str
) -> None:
    """End a run that is waiting. One in flight ends this way only if it needs a retry."""
    attempt = run.attempts[-1]
    # What the receiver has yet to be offered is still owed, however stale.
    is_owed = (
        status == "superseded" and run.awaits_our_resend and len(job.progress.runs) <= MAX_OWED_RUNS
    )
    if attempt.outcome == "scheduled" and not is_owed:
        attempt.outcome = "cancelled"
        end_run(tx, job, run, status, reason)
    elif run.overtaken is None or status == "cancelled":
        run.overtaken = status, reason


def end_run(tx: Transaction, job: Job, run: Run, status: RunStatus, reason: str | None) -> None:
    run.status, run.final_at_ms, run.final_reason = status, tx.now_ms, reason
    tx.announce(RunEnded(job, run))
    if status == "succeeded" and job.spec.is_loop and run.steering and run.steering.is_unreadable:
        _count_failure(tx, job, run, UNREADABLE_DIRECTIVE)  # It no longer paces itself.
    elif status == "succeeded":
        job.failures.clear()
    elif job.target.name and run.found_only_absence:
        # An agent that is switched off for weeks must find its job still there.
        job.failures.since_ms = job.failures.since_ms or tx.now_ms
        job.failures.last_cause = run.last_error
    elif status in ("failed", "superseded") and run.number:
        _count_failure(tx, job, run, run.last_error or reason)
    elif status == "cancelled" and reason != RUN_STOPPED and run.count("retryable"):
        # Stopping a job cures nothing, though a run that was cut short does not count as failed.
        job.failures.since_ms, job.failures.last_cause = (
            job.failures.since_ms or tx.now_ms,
            run.last_error,
        )
    elif status == "missed" and reason and is_a_loss(job, reason):
        job.failures.last_miss = tx.now_ms, reason
    if job.spec.options.steerable and run.attempts:
        _follow_up(tx, job, run)


def is_a_loss(job: Job, cause: str) -> bool:
    """Whether a miss is a loss. What a job's own limits withhold is one only for a timer."""
    return cause in _UNWANTED_MISSES or (job.spec.fires_once and cause in _WITHHELD)


def _keep_pace(job: Job, now_ms: int) -> int | None:
    """The next time of a loop whose run could not say: its last delay from now."""
    if job.progress.steering is None or job.progress.steering.pace_ms is None:
        return None
    job.progress.steering.at_ms = job.spec.options.earliest_ms(
        now_ms + job.progress.steering.pace_ms
    )
    return job.timing.next_after(now_ms)


def _follow_up(tx: Transaction, job: Job, run: Run) -> None:
    """Remember how a steerable job's run ended, and let a loop go on."""
    state = job.progress.steering = job.progress.steering or Steering()
    if run.number and (state.previous is None or state.previous.number <= run.number):
        state.previous = PreviousRun(run.number, run.status, tx.now_ms)
    if job.progress.next_run_at_ms is None:
        _set_pace(job, run)
        if job.spec.is_loop and job.is_enabled:
            advance(tx, job, job.progress.last_occurrence_ms)
            job.mark_revised(tx.now_ms)


def _set_pace(job: Job, run: Run) -> None:
    """Keep a loop going, unless this run could have asked for another and did not."""
    if job.spec.is_loop and not run.is_requested:
        state = job.progress.steering = job.progress.steering or Steering()
        said = run.steering
        has_asked = said and (said.next_at_ms or said.stopped or said.not_applied)
        is_done = run.status == "succeeded" and not has_asked
        state.pace_ms = None if is_done else state.pace_ms or FIRST_PACE_MS


def _count_failure(tx: Transaction, job: Job, run: Run, cause: str | None) -> None:
    if run.has_failed_before and job.failures.in_a_row:
        job.failures.last_cause = cause  # Sending old runs again must not disable the job.
        return
    # A backlog's points span days, though all of its runs may fail within one short outage.
    at_ms = run.scheduled_at_ms if run.kind == "scheduled" else tx.now_ms
    failing_for_ms = job.failures.add(at_ms, cause)
    if (
        _stops_itself(job)
        and job.failures.in_a_row >= FAILURES_TO_DISABLE
        and failing_for_ms >= FAILING_SPAN_TO_DISABLE_MS
    ):
        _set_status(tx, job, "disabled", "consecutive_failures")
        _stop(tx, job, "job_disabled")
        tx.announce(JobDisabled(job))
