"""An attempt starts, and is answered, accepted, lost or withdrawn."""

from agentcron.core.base.identifiers import new_nonce
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery import steering
from agentcron.core.delivery.deadlines import STILL_RUNNING_LEASE_MS, overdue_at_ms
from agentcron.core.delivery.directives import directive_in_reply, without_note
from agentcron.core.delivery.retries import (
    backoff_ms,
    is_away,
    is_retryable,
    is_success,
    resend_wait_ms,
    result_code,
    retry_after_ms,
    shortest_away_wait_ms,
)
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.endpoints import HANDLER_SCHEME
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Attempt, AttemptOutcome, Run
from agentcron.core.ports.transport import Reply
from agentcron.core.stats.totals import count_attempt, count_delay
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import last_told

EXCERPT_BYTES = 1024


def start(tx: Transaction, job: Job, run: Run) -> str:
    """Returns the token that the outcome must bring."""
    if not run.number:
        lifecycle.number_run(tx, job, run)
        lifecycle.apply_run_limit(tx, job)
    if run.check:
        last_told.note_sent(job, run.check)
    attempt = run.attempts[-1]
    attempt.outcome, attempt.sent_at_ms = "in_flight", tx.now_ms
    attempt.token = new_nonce(tx.random)
    attempt.overdue_at_ms = overdue_at_ms(tx.now_ms, job.settings.timeout_ms)
    return attempt.token


def withdraw(tx: Transaction, job: Job, run: Run) -> None:
    """It never left, so it goes back to waiting."""
    run.attempts[-1] = Attempt(due_at_ms=run.attempts[-1].due_at_ms)
    _cancel_if_stopped(tx, job, run)


def fail_unconnected(tx: Transaction, job: Job, run: Run) -> None:
    attempt = run.attempts[-1]
    attempt.outcome, attempt.error = "failed", "webhook_not_connected"
    lifecycle.end_run(tx, job, run, "failed", attempt.error)


def give_up(tx: Transaction, job: Job, run: Run) -> None:
    """Nothing has been heard of the attempt in flight."""
    attempt = run.attempts[-1]
    if not attempt.accepted:
        declare_lost(tx, job, run)
    else:
        leased = attempt.offered_at_ms is not None
        fail_accepted(tx, job, run, "lease_expired" if leased else "completion_timeout")


def declare_lost(tx: Transaction, job: Job, run: Run) -> None:
    """Our failure and not the receiver's, so the run keeps its turn and uses no retry."""
    _close(tx, run.attempts[-1], "lost", "worker_lost")
    resend_at_ms = tx.now_ms + resend_wait_ms(run.count("lost"))
    # The clock may have been set back since it left.
    run.attempts.append(Attempt(due_at_ms=max(resend_at_ms, run.scheduled_at_ms)))
    _cancel_if_stopped(tx, job, run)


def keep_open(tx: Transaction, run: Run) -> None:
    """Its handler has outlasted the timeout, and no retry may start beside it."""
    attempt = run.attempts[-1]
    attempt.error, attempt.overdue_at_ms = "timeout", tx.now_ms + STILL_RUNNING_LEASE_MS


def record_reply(tx: Transaction, job: Job, run: Run, sent_at_ms: int, reply: Reply) -> None:
    attempt, answered_at_ms = run.attempts[-1], sent_at_ms + reply.duration_ms
    attempt.sent_at_ms, attempt.duration_ms = sent_at_ms, reply.duration_ms
    attempt.status_code = reply.status
    excerpt = reply.body[:EXCERPT_BYTES].decode(errors="replace")
    attempt.response_excerpt = (without_note(excerpt) if job.options.steerable else excerpt) or None
    if is_success(reply) and job.options.steerable:
        steering.steer(tx, job, run, directive_in_reply(reply, answered_at_ms))
    # A handler stands for whatever it calls, and raising is its only way to say that is down.
    is_handler = job.endpoint is not None and job.endpoint.lane.startswith(HANDLER_SCHEME)
    was_away = is_away(reply) or (is_handler and reply.status == 500)
    may_wait = was_away and job.settings.retry_away_sec > 0
    if reply.status == 202 and (timeout_sec := job.options.completion_timeout_sec):
        accept(tx, run, until_ms=answered_at_ms + timeout_sec * SECOND_MS)
    elif is_success(reply):
        succeed(tx, job, run, attempt)
    elif may_wait or is_retryable(reply):
        attempt.found_away = may_wait
        asked_ms = retry_after_ms(reply.headers.get("retry-after", ""), answered_at_ms)
        _retry(tx, job, run, result_code(reply), answered_at_ms, asked_ms)
    else:
        _count_arrival(tx, run)
        _close(tx, attempt, "failed", result_code(reply))
        lifecycle.end_run(tx, job, run, "failed", attempt.error)
        if reply.status == 410:
            lifecycle.webhook_gone(tx, job)


def accept(tx: Transaction, run: Run, *, until_ms: int) -> None:
    """From now on only the attempt's ticket can end it, or silence."""
    _count_arrival(tx, run)
    attempt = run.attempts[-1]
    attempt.accepted, attempt.token, attempt.overdue_at_ms = True, None, until_ms
    attempt.error = None
    if run.is_long_work and run.overtaken and run.overtaken[0] == "superseded":
        run.overtaken = None


def cancel_successor(run: Run, attempt: Attempt) -> None:
    """`attempt` has succeeded. If it had been given up, the one that followed is needless."""
    if (latest := run.attempts[-1]) is not attempt:
        latest.outcome, latest.token, latest.overdue_at_ms = "cancelled", None, None


def succeed(tx: Transaction, job: Job, run: Run, attempt: Attempt) -> None:
    if attempt is run.attempts[-1]:
        _count_arrival(tx, run)
    _close(tx, attempt, "succeeded", None)
    if run.check:
        last_told.note_delivered(job, run.check)
    lifecycle.end_run(tx, job, run, "succeeded", None)


def fail_accepted(tx: Transaction, job: Job, run: Run, error: str) -> None:
    """The receiver may report before its 202 has been recorded."""
    accept(tx, run, until_ms=tx.now_ms)
    _retry(tx, job, run, error, tx.now_ms, asked_ms=0)


def _retry(
    tx: Transaction, job: Job, run: Run, error: str, failed_at_ms: int, asked_ms: int
) -> None:
    _count_arrival(tx, run)
    attempt, failures = run.attempts[-1], run.count("retryable") + 1
    failing_for_ms = failed_at_ms - ((run.first_sent or attempt).sent_at_ms or failed_at_ms)
    most = job.settings.retry_max_attempts
    has_waited_enough = (
        failures >= most and failing_for_ms >= job.settings.retry_away_sec * SECOND_MS
    )
    if has_waited_enough if attempt.found_away else run.attempts_used + 1 >= most:
        attempt.found_away = False
        _close(tx, attempt, "failed", error)
        lifecycle.end_run(tx, job, run, "failed", "attempts_exhausted")
        return
    _close(tx, attempt, "retryable", error)
    if run.overtaken:
        lifecycle.end_run(tx, job, run, *run.overtaken)
    else:
        wait_ms = backoff_ms(job.settings, failures, asked_ms, tx.random)
        if attempt.found_away and failures >= most:
            wait_ms = max(wait_ms, shortest_away_wait_ms(failing_for_ms))
        # A failure may be reported to a host whose clock is behind.
        run.attempts.append(Attempt(due_at_ms=max(failed_at_ms + wait_ms, run.scheduled_at_ms)))


def _count_arrival(tx: Transaction, run: Run) -> None:
    """The first news of a run's first attempt settles its delay."""
    attempt = run.attempts[-1]
    if run.first_sent is attempt and not attempt.accepted:
        count_delay(tx, run.first_delay_ms or 0)


def _close(tx: Transaction, attempt: Attempt, outcome: AttemptOutcome, error: str | None) -> None:
    attempt.outcome, attempt.error = outcome, error
    attempt.token = attempt.overdue_at_ms = None
    count_attempt(tx, outcome)


def _cancel_if_stopped(tx: Transaction, job: Job, run: Run) -> None:
    if run.overtaken and run.overtaken[0] == "cancelled":
        lifecycle.overtake(tx, job, run, *run.overtaken)
