"""Every change to the status of a job or a run.

    pending_verification -> active                    the webhook answers its challenge
    active -> paused                                  by its owner, a 410 or a reply
    active -> disabled                                by failing for long enough
    paused, disabled -> active                        resumed, from the next point or an owed timer
    active -> completed                               the last run is dispatched
    completed -> active                               max_runs is raised, or the timing changed
    any -> deleted                                    for good

Only an active job has a next occurrence, and only once its credentials are issued. A run is
pending until it ends, and only one that did not get through can be reopened. An attempt in
flight always finishes and is recorded.

An agent's job is active until it is deleted: `core.agents.timetable` says when it fires.
"""

from typing import Literal

from agentcron.core.alerts.reports import report_disabled, report_missed
from agentcron.core.base.errors import invalid_state
from agentcron.core.base.identifiers import derived_id, new_id
from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.pacing import FIRST_PACE_MS, PreviousRun, Steering, spend_budget
from agentcron.core.jobs.runs import Attempt, Run, RunKind, RunStatus
from agentcron.core.jobs.verification import Mode, Verification
from agentcron.core.schedules.schedule import MIN_SPACING_MS, Once, Stretch
from agentcron.core.stats.tallies import OUTSIDE_WINDOW, PERIODS_SKIPPED, SKIPPED_BY_POLICY
from agentcron.core.stats.totals import count_ending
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


def verify(tx: Transaction, job: Job, verification: Verification, via: Mode) -> None:
    job.endpoint, verification.candidate = verification.candidate, None
    verification.verified_at_ms = tx.now_ms
    verification.verified_via, verification.superseded = via, None
    verification.last_result = f"{via}_ok"
    verification.send_at_ms = verification.send_token = None
    if job.inbox and job.owner is None:
        job.use_inbox(False, tx.now_ms)
    if job.status == "pending_verification":
        _set_status(tx, job, "active")
        job.claim_by_ms = tx.now_ms + CLAIM_WINDOW_MS


def start_schedule(tx: Transaction, job: Job) -> None:
    job.claim_by_ms = None
    job.schedule = job.schedule.started_at(tx.now_ms)
    activate(tx, job)


def expire_unclaimed(tx: Transaction, job: Job) -> bool:
    expired = job.claim_by_ms is not None and job.claim_by_ms <= tx.now_ms
    if expired:
        # The setup token stays, so that its holder can learn what happened.
        setup_token_digest = job.setup_token_digest
        delete(tx, job, CREDENTIALS_UNCLAIMED)
        job.setup_token_digest = setup_token_digest
    return expired


def activate(tx: Transaction, job: Job) -> None:
    """Run from the next point. Those that have passed are not made up."""
    _set_status(tx, job, "active")
    job.armed_at_ms = tx.now_ms
    advance(tx, job, tx.now_ms)


def advance(tx: Transaction, job: Job, past_ms: int) -> None:
    """Move on to the first occurrence after `past_ms`, or complete if there is to be none."""
    past_ms = max(past_ms, job.last_occurrence_ms)
    next_ms = job.timing.next_after(past_ms)
    awaits_directive = job.awaits_directive
    if next_ms is None and job.is_loop and not awaits_directive:
        next_ms = _keep_pace(job, max(past_ms, tx.now_ms))
    is_finished = next_ms is None and not awaits_directive
    job.next_run_at_ms = None if job.is_suspended else next_ms
    if job.owner:
        if job.named and is_finished and isinstance(job.schedule, Once):
            job.named.enabled = False
    elif is_finished:
        _set_status(tx, job, "completed", "schedule_finished")
    elif job.has_run_enough:
        _set_status(tx, job, "completed", MAX_RUNS_REACHED)


def apply_run_limit(tx: Transaction, job: Job) -> None:
    """After max_runs or the count of runs has changed."""
    if job.status == "active" and job.has_run_enough:
        _set_status(tx, job, "completed", MAX_RUNS_REACHED)
    elif job.status_reason == MAX_RUNS_REACHED and not job.has_run_enough:
        activate(tx, job)


def pause(tx: Transaction, job: Job, reason: str) -> None:
    if job.status not in ("active", "paused", "disabled"):
        raise invalid_state(f"The job is {job.status}, so there is nothing to pause.")
    if job.status != "paused":
        _stop(tx, job, "paused", reason)


def webhook_gone(tx: Transaction, job: Job) -> None:
    if _stops_itself(job):
        _stop(tx, job, "paused", "webhook_gone_410")


def stop_by_reply(tx: Transaction, job: Job) -> None:
    if job.named is None:
        _stop(tx, job, "paused", "stopped_by_reply")
        return
    miss_what_is_due(tx, job, "schedule_disabled")
    job.named.enabled, job.named.stopped_by_reply, job.next_run_at_ms = False, True, None
    job.mark_revised(tx.now_ms)


def resume(tx: Transaction, job: Job) -> None:
    if job.status not in ("active", "paused", "disabled"):
        advice = " Raise max_runs to run it again." if job.status_reason == MAX_RUNS_REACHED else ""
        raise invalid_state(f"The job is {job.status}, and cannot be resumed.{advice}")
    if job.status != "active":
        # The count toward disabling starts again, but it is failing until a run succeeds.
        job.consecutive_failures, job.failing_since_ms = 0, job.failing_since_ms and tx.now_ms
        _set_status(tx, job, "active")
        rearm(tx, job)


def rearm(tx: Transaction, job: Job) -> None:
    """After a stop. A timetable goes on from its next point, and a timer is owed however late."""
    job.armed_at_ms = tx.now_ms
    advance(tx, job, job.last_occurrence_ms if isinstance(job.schedule, Once) else tx.now_ms)


def disarm(tx: Transaction, job: Job, cause: str) -> None:
    """For a stop that `rearm` can undo. What a timetable owes is missed, and a timer stays owed."""
    if not isinstance(job.schedule, Once):
        miss_what_is_due(tx, job, cause)
    job.next_run_at_ms = None


def delete(tx: Transaction, job: Job, reason: str) -> None:
    _stop(tx, job, "deleted", reason)
    job.endpoint = job.setup_token_digest = job.claim_by_ms = None
    job.secrets, job.tokens, job.payload_json, job.steering = [], [], "{}", None
    if verification := job.verification:
        verification.candidate = verification.send_at_ms = verification.send_token = None


def delete_named(tx: Transaction, job: Job) -> None:
    """Unlike `delete`, it cancels no run and keeps what a retry needs."""
    job.status, job.updated_at_ms = "deleted", tx.now_ms


def occurrence_id(job: Job, at_ms: int) -> str:
    return derived_id("dlv", at_ms, job.id)


def first_attempt(tx: Transaction, job: Job, at_ms: int) -> Attempt:
    """Lateness counts from when the job was free to fire."""
    armed_at_ms = job.armed_at_ms or (job.owner.armed_at_ms if job.owner else 0)
    return Attempt(due_at_ms=max(at_ms, min(armed_at_ms, tx.now_ms)))


def open_run(tx: Transaction, job: Job, at_ms: int, kind: RunKind, missed_count: int = 0) -> Run:
    run = Run(
        id=new_id("run", at_ms, tx.random),
        number=0,
        scheduled_at_ms=at_ms,
        occurrence_id=None if kind == "manual" else occurrence_id(job, at_ms),
        kind=kind,
        missed_count=missed_count,
        attempts=[first_attempt(tx, job, at_ms)],
        edit_count=job.edit_count,
    )
    job.runs.append(run)
    if kind != "manual":
        job.last_occurrence_ms = max(at_ms, job.last_occurrence_ms)
    if not job.inbox:
        number_run(tx, job, run)
    return run


def reopen_run(tx: Transaction, job: Job, run: Run) -> None:
    if run.status == "missed":
        run.kind = "catchup"
    run.status, run.is_requested = "pending", True
    run.final_at_ms = run.final_reason = run.overtaken = None
    if not run.attempts_made:
        run.first_retried_at_ms = tx.now_ms
    if run.attempts and run.attempts[-1].outcome == "cancelled":
        run.attempts.pop()  # It never left, so it must not use up an attempt's number.
    # This host's clock may be behind that of the worker that sent it.
    run.attempts.append(Attempt(due_at_ms=max(tx.now_ms, run.scheduled_at_ms)))
    job.runs.append(run)


def number_run(tx: Transaction, job: Job, run: Run) -> None:
    """From here on it counts, toward max_runs and the budget."""
    job.run_count += 1
    run.number, run.edit_count = job.run_count, job.edit_count
    # By its instant, so that a daily job's budget has room again at the same time each day.
    is_punctual = run.kind == "scheduled" and tx.now_ms - run.scheduled_at_ms < MIN_SPACING_MS
    at_ms = run.scheduled_at_ms if is_punctual else tx.now_ms
    spend_budget(job.budget_spent_at_ms, job.options.max_runs_per_day, at_ms)
    if job.has_run_enough:
        for untaken in job.open_runs:
            if not untaken.number:
                untaken.attempts[-1].outcome = "cancelled"
                end_run(tx, job, untaken, "cancelled", MAX_RUNS_REACHED)


def log_missed(tx: Transaction, job: Job, points: Stretch, cause: str) -> Run | None:
    """One entry for the whole stretch, dated at its last point."""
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
    job.runs.append(run)
    job.last_occurrence_ms = max(points.last_ms, job.last_occurrence_ms)
    end_run(tx, job, run, "missed", cause)
    _set_pace(job, run)
    report_missed(tx, run)
    return run


def miss_what_is_due(tx: Transaction, job: Job, cause: str) -> None:
    """Call it before stopping or retiming a job, so that no occurrence goes unrecorded."""
    log_missed(tx, job, unrecorded(job, until_ms=tx.now_ms), cause)


def unrecorded(job: Job, *, until_ms: int) -> Stretch:
    """The occurrences up to and including `until_ms` that the job still owes."""
    first_ms = job.next_run_at_ms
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
    is_owed = status == "superseded" and run.awaits_our_resend and len(job.runs) <= MAX_OWED_RUNS
    if attempt.outcome == "scheduled" and not is_owed:
        attempt.outcome = "cancelled"
        end_run(tx, job, run, status, reason)
    elif run.overtaken is None or status == "cancelled":
        run.overtaken = status, reason


def end_run(tx: Transaction, job: Job, run: Run, status: RunStatus, reason: str | None) -> None:
    run.status, run.final_at_ms, run.final_reason = status, tx.now_ms, reason
    count_ending(tx, status)
    if status == "succeeded" and job.is_loop and run.steering and run.steering.is_unreadable:
        _count_failure(tx, job, run, UNREADABLE_DIRECTIVE)  # It no longer paces itself.
    elif status == "succeeded":
        job.clear_failures()
    elif status in ("failed", "superseded") and run.number:
        _count_failure(tx, job, run, run.last_error or reason)
    elif status == "cancelled" and run.count("retryable"):
        # Stopping a job cures nothing, though a run that was cut short does not count as failed.
        job.failing_since_ms, job.last_failure = job.failing_since_ms or tx.now_ms, run.last_error
    elif status == "missed" and reason and _is_a_loss(job, reason):
        job.last_miss = tx.now_ms, reason
    if job.options.steerable and run.attempts:
        _follow_up(tx, job, run)


def _is_a_loss(job: Job, cause: str) -> bool:
    """What a job's own limits withhold is no loss, unless it was the only occurrence."""
    return cause in _UNWANTED_MISSES or (job.fires_once and cause in _WITHHELD)


def _stops_itself(job: Job) -> bool:
    """Whether an agent's schedule is enabled is for its owner alone to say."""
    return job.status == "active" and job.owner is None


def _keep_pace(job: Job, now_ms: int) -> int | None:
    """A loop whose run failed, or never left, goes on by its last delay."""
    if job.steering is None or job.steering.pace_ms is None:
        return None
    job.steering.at_ms = max(now_ms + job.steering.pace_ms, job.options.starts_at_ms or 0)
    return job.timing.next_after(now_ms)


def _follow_up(tx: Transaction, job: Job, run: Run) -> None:
    """What the end of a steerable job's run means for the next one."""
    state = job.steering = job.steering or Steering()
    if run.number and (state.previous is None or state.previous.number <= run.number):
        state.previous = PreviousRun(run.number, run.status, tx.now_ms)
    if job.next_run_at_ms is None:
        _set_pace(job, run)
        if job.is_loop and job.is_enabled:
            advance(tx, job, job.last_occurrence_ms)
            job.mark_revised(tx.now_ms)


def _set_pace(job: Job, run: Run) -> None:
    """A loop ends only by a run that could have asked for another, and did not."""
    if job.is_loop and not run.is_requested:
        state = job.steering = job.steering or Steering()
        said = run.steering
        has_asked = said and (said.next_at_ms or said.stopped or said.not_applied)
        is_done = run.status == "succeeded" and not has_asked
        state.pace_ms = None if is_done else state.pace_ms or FIRST_PACE_MS


def _count_failure(tx: Transaction, job: Job, run: Run, cause: str | None) -> None:
    # A backlog's points span days, though all of its runs may fail within one short outage.
    at_ms = run.scheduled_at_ms if run.kind == "scheduled" else tx.now_ms
    failing_for_ms = job.count_failure(at_ms, cause)
    if (
        _stops_itself(job)
        and job.consecutive_failures >= FAILURES_TO_DISABLE
        and failing_for_ms >= FAILING_SPAN_TO_DISABLE_MS
    ):
        _stop(tx, job, "disabled", "consecutive_failures")
        report_disabled(tx, job)


def _stop(tx: Transaction, job: Job, status: JobStatus, reason: str) -> None:
    (miss_what_is_due if status == "deleted" else disarm)(tx, job, f"job_{status}")
    _set_status(tx, job, status, reason)
    job.edit_count += 1
    for run in job.open_runs:
        overtake(tx, job, run, "cancelled", f"job_{status}")


def _set_status(tx: Transaction, job: Job, status: JobStatus, reason: str | None = None) -> None:
    job.status, job.status_reason, job.updated_at_ms = status, reason, tx.now_ms
    job.next_run_at_ms, job.backlogged = None, False
