"""Work that outlasts a request. A ticket names one attempt, and is all that its holder needs."""

import hmac
from typing import Literal, NamedTuple

from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery import attempts, steering
from agentcron.core.delivery.directives import Directive
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, run_of, save_job
from agentcron.core.jobs.options import RANGES
from agentcron.core.jobs.runs import Attempt, Run
from agentcron.core.storage.transaction import Transaction

Verdict = Literal["succeeded", "failed"]


class Ticket(NamedTuple):
    job: Job
    run: Run
    attempt: Attempt

    @property
    def is_open(self) -> bool:
        return self.attempt.outcome == "in_flight"


def complete_url(tx: Transaction, job: Job, run: Run) -> str:
    """Where the receiver of the run's latest attempt reports how its work ended."""
    stem = f"{job.id}.{run.id}.{len(run.attempts)}"
    return tx.link(f"/v1/completions/{stem}.{_seal(tx, stem)}")


def read_ticket(tx: Transaction, text: str) -> Ticket:
    stem, _, seal = text.rpartition(".")
    if text.isascii() and hmac.compare_digest(seal, _seal(tx, stem)):
        job_id, run_id, number = stem.split(".")
        job = tx.get(JOBS, job_id)
        run = run_of(tx, job, run_id) if job else None
        if job and run and int(number) <= len(run.attempts):
            return Ticket(job, run, run.attempts[int(number) - 1])
    raise Refusal("not_found", "There is no such attempt. Use complete_url exactly as it came.")


def complete(
    tx: Transaction, ticket: Ticket, verdict: Verdict, directive: Directive | None
) -> bool:
    """Record how the work ended, and say whether the report counted.

    From an attempt that is closed only success counts, and only while the run is open.
    """
    job, run, _ = ticket
    if run.status != "pending" or not (ticket.is_open or verdict == "succeeded"):
        return False
    # First, or a stop would find the run waiting for its retry and cancel it.
    attempts.cancel_successor(run, ticket.attempt)
    steering.steer(tx, job, run, directive)
    if verdict == "succeeded":
        attempts.succeed(tx, job, run, ticket.attempt)
    else:
        attempts.fail_accepted(tx, job, run, "reported_failed")
    save_job(tx, job)
    return True


def expire_accepted(tx: Transaction, job: Job) -> None:
    """Fail the attempts whose receiver has not reported in time."""
    for run in job.open_runs:
        attempt = run.attempts[-1]
        if run.is_in_flight and attempt.accepted and attempt.wake_at_ms <= tx.now_ms:
            was_leased = attempt.offered_at_ms is not None
            error = "lease_expired" if was_leased else "completion_timeout"
            attempts.fail_accepted(tx, job, run, error)


def renew(tx: Transaction, ticket: Ticket, lease_sec: int) -> int:
    """Extend the lease, and return when it now ends."""
    if not (ticket.is_open and ticket.attempt.offered_at_ms is not None):
        raise invalid_state("This lease has ended, and the trigger may be with someone else.")
    ticket.attempt.overdue_at_ms = lease_end_ms(tx, ticket.job, ticket.attempt, lease_sec)
    save_job(tx, ticket.job)
    return ticket.attempt.overdue_at_ms


def lease_end_ms(tx: Transaction, job: Job, attempt: Attempt, lease_sec: int) -> int:
    """When a lease from now would end. It never outlasts the completion timeout."""
    longest_sec = longest_attempt_sec(job)
    taken_at_ms = attempt.sent_at_ms or tx.now_ms
    return min(tx.now_ms + lease_sec * SECOND_MS, taken_at_ms + longest_sec * SECOND_MS)


def longest_attempt_sec(job: Job) -> int:
    return job.spec.options.completion_timeout_sec or RANGES["completion_timeout_sec"][-1]


def _seal(tx: Transaction, stem: str) -> str:
    return tx.deployment.fingerprint(f"completion:{stem}")
