"""Every change to the status of a job or a run.

    pending_verification -> active                    the webhook answers its challenge
    active -> paused                                  by its owner, or by a 410
    active -> disabled                                by failing for long enough
    paused, disabled -> active                        resumed, from the next point
    active -> completed                               the last run is dispatched
    completed -> active                               max_runs is raised, or the timing changed
    any -> deleted                                    for good

Only an active job has a next occurrence, and only once its credentials are issued. A run is
pending until it ends, and ends once. An attempt in flight always finishes and is recorded.

An agent's job is active until it is deleted: `core.agents.timetable` says when it fires.
"""

from typing import Literal

from agentcron.core.errors import invalid_state
from agentcron.core.identifiers import new_id
from agentcron.core.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.model import Job, JobStatus
from agentcron.core.jobs.runs import Attempt, Run, RunKind, RunStatus
from agentcron.core.jobs.verification import Mode, Verification
from agentcron.core.schedules.schedule import Interval, Schedule, Stretch, same_timing
from agentcron.core.stats.totals import count_ending
from agentcron.core.storage.transaction import Transaction

CLAIM_WINDOW_MS = HOUR_MS
FAILURES_TO_DISABLE = 20
FAILING_SPAN_TO_DISABLE_MS = DAY_MS

MAX_RUNS_REACHED = "max_runs_reached"
CREDENTIALS_UNCLAIMED = "credentials_unclaimed"


def verify(tx: Transaction, job: Job, verification: Verification, via: Mode) -> None:
    job.endpoint, verification.candidate = verification.candidate, None
    verification.verified_at_ms = tx.now_ms
    verification.verified_via, verification.superseded = via, None
    verification.last_result = f"{via}_ok"
    verification.send_at_ms = verification.send_token = None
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
    advance(tx, job, tx.now_ms)


def advance(tx: Transaction, job: Job, past_ms: int) -> None:
    """Move on to the first occurrence after `past_ms`, or complete if there is to be none."""
    job.next_run_at_ms = job.schedule.next_after(max(past_ms, job.last_occurrence_ms))
    if job.next_run_at_ms is None:
        _set_status(tx, job, "completed", "schedule_finished")
    elif _has_run_enough(job):
        _set_status(tx, job, "completed", MAX_RUNS_REACHED)


def reschedule(tx: Transaction, job: Job, schedule: Schedule) -> None:
    """The same timing keeps its place. A new one logs what the old one still owed as missed."""
    if same_timing(job.schedule, schedule):
        job.schedule = job.schedule if isinstance(schedule, Interval) else schedule
        return
    log_missed(tx, job, unrecorded(job, until_ms=tx.now_ms), "schedule_changed")
    job.schedule = schedule
    if job.status in ("active", "completed"):
        activate(tx, job)


def apply_run_limit(tx: Transaction, job: Job) -> None:
    """After max_runs has changed."""
    if job.status == "active" and _has_run_enough(job):
        _set_status(tx, job, "completed", MAX_RUNS_REACHED)
    elif job.status_reason == MAX_RUNS_REACHED and not _has_run_enough(job):
        activate(tx, job)


def pause(tx: Transaction, job: Job, reason: str) -> None:
    if job.status not in ("active", "paused", "disabled"):
        raise invalid_state(f"The job is {job.status}, so there is nothing to pause.")
    if job.status != "paused":
        _stop(tx, job, "paused", reason)


def webhook_gone(tx: Transaction, job: Job) -> None:
    if _stops_itself(job):
        _stop(tx, job, "paused", "webhook_gone_410")


def resume(tx: Transaction, job: Job) -> None:
    if job.status not in ("active", "paused", "disabled"):
        advice = " Raise max_runs to run it again." if job.status_reason == MAX_RUNS_REACHED else ""
        raise invalid_state(f"The job is {job.status}, and cannot be resumed.{advice}")
    if job.status != "active":
        job.consecutive_failures, job.failing_since_ms = 0, None
        activate(tx, job)


def delete(tx: Transaction, job: Job, reason: str) -> None:
    _stop(tx, job, "deleted", reason)
    job.endpoint = job.setup_token_digest = job.claim_by_ms = None
    job.secrets, job.tokens, job.payload_json = [], [], "{}"
    if verification := job.verification:
        verification.candidate = verification.send_at_ms = verification.send_token = None


def open_run(tx: Transaction, job: Job, at_ms: int, kind: RunKind, missed_count: int = 0) -> Run:
    job.run_count += 1
    run = Run(
        id=new_id("run", at_ms, tx.random),
        number=job.run_count,
        scheduled_at_ms=at_ms,
        kind=kind,
        missed_count=missed_count,
        attempts=[Attempt(due_at_ms=at_ms)],
    )
    job.runs.append(run)
    job.last_occurrence_ms = max(at_ms, job.last_occurrence_ms)
    return run


def log_missed(tx: Transaction, job: Job, points: Stretch, cause: str) -> Run | None:
    """One entry for the whole stretch, dated at its last point."""
    if points.last_ms is None:
        return None
    run = Run(
        id=new_id("run", points.last_ms, tx.random),
        number=0,
        scheduled_at_ms=points.last_ms,
        missed_count=points.size,
    )
    job.runs.append(run)
    job.last_occurrence_ms = max(points.last_ms, job.last_occurrence_ms)
    end_run(tx, job, run, "missed", cause)
    return run


def unrecorded(job: Job, *, until_ms: int) -> Stretch:
    """The occurrences up to and including `until_ms` that the job still owes."""
    first_ms = job.next_run_at_ms
    if first_ms is None or first_ms > until_ms:
        return Stretch(0, None)
    second_ms = job.schedule.next_after(first_ms)
    if second_ms is None or second_ms > until_ms:
        return Stretch(1, first_ms)
    later = job.schedule.stretch(first_ms, until_ms)
    return Stretch(1 + later.size, later.last_ms)


def overtake(
    tx: Transaction, job: Job, run: Run, status: Literal["superseded", "cancelled"], reason: str
) -> None:
    """End a run that is waiting. One in flight ends this way only if it needs a retry."""
    attempt = run.attempts[-1]
    # What the receiver has yet to be offered is still owed, however stale.
    is_owed = status == "superseded" and run.awaits_our_resend
    if attempt.outcome == "scheduled" and not is_owed:
        attempt.outcome = "cancelled"
        end_run(tx, job, run, status, reason)
    elif run.overtaken is None or status == "cancelled":
        run.overtaken = status, reason


def end_run(tx: Transaction, job: Job, run: Run, status: RunStatus, reason: str | None) -> None:
    run.status, run.final_at_ms, run.final_reason = status, tx.now_ms, reason
    count_ending(tx, status)
    if status == "succeeded":
        job.consecutive_failures, job.failing_since_ms = 0, None
    elif status in ("failed", "superseded"):
        _count_failure(tx, job, run)


def _stops_itself(job: Job) -> bool:
    """Whether an agent's schedule is enabled is for its owner alone to say."""
    return job.status == "active" and job.owner is None


def _has_run_enough(job: Job) -> bool:
    return job.settings.max_runs is not None and job.run_count >= job.settings.max_runs


def _count_failure(tx: Transaction, job: Job, run: Run) -> None:
    # A backlog's points span days, though all of its runs may fail within one short outage.
    at_ms = run.scheduled_at_ms if run.kind == "scheduled" else tx.now_ms
    job.consecutive_failures += 1
    job.failing_since_ms = job.failing_since_ms or at_ms
    job.last_failure = next((a.error for a in reversed(run.attempts) if a.error), run.final_reason)
    if (
        _stops_itself(job)
        and job.consecutive_failures >= FAILURES_TO_DISABLE
        and at_ms - job.failing_since_ms >= FAILING_SPAN_TO_DISABLE_MS
    ):
        _stop(tx, job, "disabled", "consecutive_failures")


def _stop(tx: Transaction, job: Job, status: JobStatus, reason: str) -> None:
    log_missed(tx, job, unrecorded(job, until_ms=tx.now_ms), f"job_{status}")
    _set_status(tx, job, status, reason)
    for run in job.open_runs:
        overtake(tx, job, run, "cancelled", f"job_{status}")


def _set_status(tx: Transaction, job: Job, status: JobStatus, reason: str | None = None) -> None:
    job.status, job.status_reason, job.updated_at_ms = status, reason, tx.now_ms
    job.next_run_at_ms, job.backlogged = None, False
