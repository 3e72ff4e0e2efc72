"""An attempt is one try at delivering a run. This says how each starts and how it ends."""

from typing import NamedTuple

from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery import steering
from agentcron.core.delivery.directives import directive_in_reply, without_note
from agentcron.core.delivery.interfaces import (
    Action,
    Owner,
    Result,
    Uptime,
    extensions_of,
    target_of,
)
from agentcron.core.delivery.retries import (
    backoff_ms,
    result_code,
    retry_after_ms,
    shortest_away_wait_ms,
)
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.causes import RUN_STOPPED
from agentcron.core.jobs.events import AttemptEnded, AttemptStarted, RunArrived, UsageReported
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import NO_USAGE, Answer, save_result
from agentcron.core.jobs.runs import ON_TIME_MS, Attempt, AttemptOutcome, Poll, Run
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction

EXCERPT_BYTES = 1024
FIRST_POLL_MS = 500


class AttemptRequest(NamedTuple):
    """A run's latest attempt, as a `JobRequest`."""

    job: Job
    run: Run

    @property
    def state(self) -> Attempt:
        return self.run.attempts[-1]

    @property
    def may_begin(self) -> bool:
        return self.state.outcome == "scheduled" and not self.job.is_suspended

    @property
    def first_due_at_ms(self) -> int | None:
        return self.run.due_at_ms if len(self.run.attempts) == 1 else None

    def timeout_ms(self, tx: Transaction) -> int:
        return self.job.spec.settings.timeout_ms

    def begin(self, tx: Transaction, owner: Owner) -> Action | None:
        if not self.run.is_on_offer and (until_ms := held_until_ms(tx, self.job, self.run)):
            self.state.due_at_ms = until_ms
            return None
        if owner.target.name:
            self.state.via = owner.target.kind
        return target_of(tx, owner.target).begin(tx, self.job, self.run, owner)

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None:
        job, run, attempt = self.job, self.run, self.state
        attempt.sent_at_ms, attempt.duration_ms = sent_at_ms, reply.duration_ms
        attempt.status_code = reply.status
        due_at_ms = attempt.due_at_ms if run.count("retryable") else run.due_at_ms
        if sent_at_ms - due_at_ms > ON_TIME_MS:
            attempt.after_host_pause = uptime.was_paused(due_at_ms, sent_at_ms)
        target = extensions_of(tx).targets[attempt.via or job.target.kind]
        result = target.interpret(tx, job, reply)
        # A declared target's raw reply may echo its token. Its answer has been cleaned of that.
        shown = (
            (result.answer.text.encode() if result.answer else b"") if attempt.via else reply.body
        )
        excerpt = shown[:EXCERPT_BYTES].decode(errors="replace")
        attempt.response_excerpt = seal_text(
            tx, without_note(excerpt) if job.spec.options.steerable else excerpt
        )
        apply_result(tx, job, run, result, reply, sent_at_ms + reply.duration_ms)

    def withdraw(self, tx: Transaction) -> None:
        self.run.attempts[-1] = Attempt(due_at_ms=self.state.due_at_ms)
        _cancel_if_stopped(tx, self.job, self.run)

    def lose(self, tx: Transaction) -> int:
        _close(tx, self.state, "lost", "worker_lost")
        self.run.attempts.append(Attempt(due_at_ms=self.run.scheduled_at_ms))
        _cancel_if_stopped(tx, self.job, self.run)
        return self.run.count("lost")


def open_attempts(job: Job) -> list[AttemptRequest]:
    return [AttemptRequest(job, run) for run in job.open_runs if not run.is_checking]


def held_until_ms(tx: Transaction, job: Job, run: Run) -> int | None:
    """The end of the quiet hours that the run must wait out, unless someone asked for it."""
    if run.is_requested:
        return None
    return job.spec.options.held_until_ms(run.scheduled_at_ms, tx.now_ms)


def start(tx: Transaction, job: Job, run: Run) -> None:
    """Mark the run's latest attempt as in flight. The run counts from now, if it did not yet."""
    if not run.number:
        lifecycle.number_run(tx, job, run)
        lifecycle.apply_run_limit(tx, job)
    attempt = run.attempts[-1]
    attempt.outcome, attempt.sent_at_ms, run.held_by = "in_flight", tx.now_ms, None
    tx.announce(AttemptStarted(job, run))


def fail_unsent(tx: Transaction, job: Job, run: Run, error: str) -> None:
    """Fail a run that has nowhere to go."""
    run.attempts[-1].outcome, run.attempts[-1].error = "failed", error
    lifecycle.end_run(tx, job, run, "failed", error)


def note_overrun(job: Job, token: str) -> bool:
    """Mark the attempt whose handler runs on past its timeout, and say whether that is news."""
    for run in job.open_runs:
        if (attempt := run.attempts[-1]).token == token and attempt.error is None:
            attempt.error = "timeout"
            return True
    return False


def accept(tx: Transaction, run: Run, *, until_ms: int) -> None:
    """Leave the attempt open until its receiver reports how the work ended, or `until_ms`."""
    _note_arrival(tx, run)
    attempt = run.attempts[-1]
    attempt.accepted, attempt.token, attempt.overdue_at_ms = True, None, until_ms
    attempt.error = None
    if run.is_long_work and run.overtaken and run.overtaken[0] == "superseded":
        run.overtaken = None


def cancel_successor(run: Run, attempt: Attempt) -> None:
    """Cancel the attempt that followed `attempt`, which was given up but has now reported."""
    if (latest := run.attempts[-1]) is not attempt:
        latest.outcome, latest.token, latest.overdue_at_ms = "cancelled", None, None


def succeed(tx: Transaction, job: Job, run: Run, attempt: Attempt) -> None:
    if attempt is run.attempts[-1]:
        _note_arrival(tx, run)
    _close(tx, attempt, "succeeded", None)
    lifecycle.end_run(tx, job, run, "succeeded", None)


def fail_accepted(tx: Transaction, job: Job, run: Run, error: str) -> None:
    """Retry work that its receiver accepted, and then failed or never reported on."""
    # The receiver may report before its 202 has been recorded.
    accept(tx, run, until_ms=tx.now_ms)
    _retry(tx, job, run, error, tx.now_ms, asked_ms=0)


def stop(tx: Transaction, job: Job, run: Run) -> None:
    """End the run now. Its token closes, which tells the worker that holds it to let go."""
    attempt = run.attempts[-1]
    if run.is_in_flight:
        _note_arrival(tx, run)
        attempt.duration_ms = max(0, tx.now_ms - (attempt.sent_at_ms or tx.now_ms))
        _close(tx, attempt, "cancelled", None)
    attempt.outcome = "cancelled"
    if run.check:
        run.check.close()
    lifecycle.end_run(tx, job, run, "cancelled", RUN_STOPPED)


def apply_result(
    tx: Transaction, job: Job, run: Run, result: Result, reply: Reply, answered_at_ms: int
) -> None:
    """End the attempt, or leave it open, as its target has judged the reply."""
    attempt, options = run.attempts[-1], job.spec.options
    got_through = result.verdict in ("succeeded", "accepted")
    may_wait = result.was_away and job.spec.settings.retry_away_sec > 0
    error = result.error or result_code(reply)
    if result.answer:
        keep_answer(tx, job, run, result.answer)
        if result.answer.usage != NO_USAGE:
            tx.announce(UsageReported(job, run, result.answer.usage))
    if got_through and options.steerable:
        said = reply._replace(body=result.answer.text.encode()) if result.answer else reply
        steering.steer(tx, job, run, directive_in_reply(said, answered_at_ms))
    if result.task_id:
        attempt.poll = Poll(result.task_id, due_at_ms=answered_at_ms + FIRST_POLL_MS)
    elif result.verdict == "accepted" and options.completion_timeout_sec:
        accept(tx, run, until_ms=answered_at_ms + options.completion_timeout_sec * SECOND_MS)
    elif got_through:
        succeed(tx, job, run, attempt)
    elif may_wait or result.verdict == "retryable":
        attempt.found_away = may_wait
        asked_ms = retry_after_ms(reply.headers.get("retry-after", ""), answered_at_ms)
        _retry(tx, job, run, error, answered_at_ms, asked_ms)
    else:
        _note_arrival(tx, run)
        _close(tx, attempt, "failed", error)
        lifecycle.end_run(tx, job, run, "failed", error)
        if result.verdict == "gone":
            lifecycle.webhook_gone(tx, job)


def keep_answer(tx: Transaction, job: Job, run: Run, answer: Answer) -> None:
    """Store the answer as the run's result, in place of that of an earlier attempt."""
    if job.status != "deleted":
        save_result(tx, job.id, run.id, answer)
        run.has_result = True


def _retry(
    tx: Transaction, job: Job, run: Run, error: str, failed_at_ms: int, asked_ms: int
) -> None:
    """End the failed attempt, and schedule the next if the run may have another."""
    _note_arrival(tx, run)
    attempt, failures = run.attempts[-1], run.count("retryable") + 1
    failing_for_ms = failed_at_ms - ((run.first_sent or attempt).sent_at_ms or failed_at_ms)
    most = job.spec.settings.retry_max_attempts
    has_waited_enough = (
        failures >= most and failing_for_ms >= job.spec.settings.retry_away_sec * SECOND_MS
    )
    if has_waited_enough if attempt.found_away else run.attempts_used + 1 >= most:
        _close(tx, attempt, "failed", error)
        # Where one try is the rule, its own cause says more than that none is left.
        is_only_try = attempt.via is not None and len(run.attempts) == 1
        lifecycle.end_run(tx, job, run, "failed", error if is_only_try else "attempts_exhausted")
        return
    _close(tx, attempt, "retryable", error)
    if run.overtaken:
        lifecycle.end_run(tx, job, run, *run.overtaken)
    else:
        wait_ms = backoff_ms(job.spec.settings, failures, asked_ms, tx.random)
        if attempt.found_away and failures >= most:
            wait_ms = max(wait_ms, shortest_away_wait_ms(failing_for_ms))
        # A failure may be reported to a host whose clock is behind.
        due_at_ms = max(failed_at_ms + wait_ms, run.scheduled_at_ms)
        run.attempts.append(Attempt(due_at_ms=job.spec.options.after_quiet_ms(due_at_ms)))


def _note_arrival(tx: Transaction, run: Run) -> None:
    """Announce the run's delay, at the first news of its first attempt."""
    attempt = run.attempts[-1]
    if run.first_sent is attempt and not attempt.accepted:
        tx.announce(RunArrived(run.first_delay_ms or 0))


def _close(tx: Transaction, attempt: Attempt, outcome: AttemptOutcome, error: str | None) -> None:
    attempt.outcome, attempt.error = outcome, error
    attempt.close()
    attempt.poll = None
    tx.announce(AttemptEnded(outcome))


def _cancel_if_stopped(tx: Transaction, job: Job, run: Run) -> None:
    if run.overtaken and run.overtaken[0] == "cancelled":
        lifecycle.overtake(tx, job, run, *run.overtaken)
