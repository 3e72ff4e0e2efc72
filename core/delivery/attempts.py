"""An attempt starts, and then is answered, lost or withdrawn. Each decides what its run does."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from random import Random

from agentcron.core.delivery.timing import overdue_at_ms
from agentcron.core.identifiers import new_nonce
from agentcron.core.instants import SECOND_MS
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.runs import Attempt, Run
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.transport import Reply
from agentcron.core.stats.totals import count_attempt, count_delay
from agentcron.core.storage.transaction import Transaction

MAX_RESENDS_AFTER_LOSS = 3
EXCERPT_BYTES = 1024
JITTER = (0.8, 1.2)


def start(tx: Transaction, job: Job, run: Run) -> str:
    """Returns the token that the outcome must bring."""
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


def declare_lost(tx: Transaction, job: Job, run: Run) -> None:
    """Our failure and not the receiver's, so it is sent again at once and uses no retry."""
    attempt = _close(run)
    attempt.outcome, attempt.error = "lost", "worker_lost"
    count_attempt(tx, "lost")
    if run.count("lost") > MAX_RESENDS_AFTER_LOSS:
        lifecycle.end_run(tx, job, run, "failed", "attempts_lost")
    else:
        run.attempts.append(Attempt(due_at_ms=tx.now_ms))
        _cancel_if_stopped(tx, job, run)


def record_reply(tx: Transaction, job: Job, run: Run, sent_at_ms: int, reply: Reply) -> None:
    attempt = _close(run)
    attempt.sent_at_ms, attempt.duration_ms = sent_at_ms, reply.duration_ms
    attempt.status_code = reply.status
    attempt.response_excerpt = reply.body[:EXCERPT_BYTES].decode(errors="replace") or None
    if run.first_sent is attempt:
        count_delay(tx, sent_at_ms - run.due_at_ms)
    _judge(tx, job, run, sent_at_ms, reply)
    count_attempt(tx, attempt.outcome)


def _judge(tx: Transaction, job: Job, run: Run, sent_at_ms: int, reply: Reply) -> None:
    attempt = run.attempts[-1]
    if is_success(reply):
        attempt.outcome = "succeeded"
        lifecycle.end_run(tx, job, run, "succeeded", None)
        return
    attempt.error = result_code(reply)
    if _is_retryable(reply):
        answered_at_ms = sent_at_ms + reply.duration_ms
        asked_ms = retry_after_ms(reply.headers.get("retry-after", ""), answered_at_ms)
        _retry(tx, job, run, answered_at_ms, asked_ms)
        return
    attempt.outcome = "failed"
    lifecycle.end_run(tx, job, run, "failed", attempt.error)
    if reply.status == 410:
        lifecycle.webhook_gone(tx, job)


def is_success(reply: Reply) -> bool:
    return reply.status is not None and 200 <= reply.status < 300


def result_code(reply: Reply) -> str:
    return reply.failure or f"http_{reply.status}"


def backoff_ms(settings: DeliverySettings, failures: int, asked_ms: int, random: Random) -> int:
    """Exponential with jitter, no sooner than the receiver asked, and no later than the cap."""
    own_ms = (settings.retry_base_sec * SECOND_MS << (failures - 1)) * random.uniform(*JITTER)
    return min(max(round(own_ms), asked_ms), settings.retry_max_backoff_sec * SECOND_MS)


def retry_after_ms(header: str, now_ms: int) -> int:
    """Seconds or an HTTP date. Anything else asks for no wait."""
    try:
        if header.strip().isdecimal():
            return int(header) * SECOND_MS
        moment = parsedate_to_datetime(header)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * SECOND_MS - now_ms
    except (ValueError, OverflowError):
        return 0


def _is_retryable(reply: Reply) -> bool:
    if reply.status is None:
        return reply.failure != "ssrf_blocked"
    return reply.status in (408, 429) or reply.status >= 500


def _retry(tx: Transaction, job: Job, run: Run, failed_at_ms: int, asked_ms: int) -> None:
    attempt, failures = run.attempts[-1], run.count("retryable") + 1
    if failures >= job.settings.retry_max_attempts:
        attempt.outcome = "failed"
        lifecycle.end_run(tx, job, run, "failed", "attempts_exhausted")
        return
    attempt.outcome = "retryable"
    if run.overtaken:
        lifecycle.end_run(tx, job, run, *run.overtaken)
    else:
        wait_ms = backoff_ms(job.settings, failures, asked_ms, tx.random)
        run.attempts.append(Attempt(due_at_ms=failed_at_ms + wait_ms))


def _close(run: Run) -> Attempt:
    attempt = run.attempts[-1]
    attempt.token = attempt.overdue_at_ms = None
    return attempt


def _cancel_if_stopped(tx: Transaction, job: Job, run: Run) -> None:
    if run.overtaken and run.overtaken[0] == "cancelled":
        lifecycle.overtake(tx, job, run, *run.overtaken)
