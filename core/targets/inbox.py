"""The inbox target, for a consumer with no public URL. The worker offers, and the consumer takes.

Until it is taken, a run has no number and has used nothing: no attempt, no budget, none of
max_runs.
"""

from typing import NamedTuple

from agentcron.core.base.errors import invalid_state
from agentcron.core.base.instants import DAY_MS
from agentcron.core.delivery import attempts, completions
from agentcron.core.delivery.interfaces import Owner, extensions_of
from agentcron.core.delivery.triggers import trigger_for
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.job import TAKEN_WITHIN_MS, Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.options import Delivery, Overlap
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.webhook import Webhook

INBOX = "inbox"
OFFER_LIFETIME_MS = 7 * DAY_MS
LEASE_SEC = range(1, 3600 + 1)
DEFAULT_LEASE_SEC = 60


class Lease(NamedTuple):
    headers: dict[str, str]
    body: bytes
    complete_url: str
    expires_at_ms: int
    completion_timeout_sec: int


class Inbox(Webhook):
    """Offers triggers and sends none.

    It reads replies as a webhook does: one may be on its way when an agent switches over.
    """

    delivery: Delivery = "inbox"
    usual_overlap: Overlap = "skip"

    def admit(self, tx: Transaction, job: Job, run: Run) -> None:
        pass

    def begin(self, tx: Transaction, job: Job, run: Run, owner: Owner) -> None:
        """Put the attempt on offer or, if it has been for a week, end the run."""
        attempt = run.attempts[-1]
        if attempt.offered_at_ms is None:
            attempt.offered_at_ms, attempt.overdue_at_ms = tx.now_ms, tx.now_ms + OFFER_LIFETIME_MS
            return
        attempt.outcome, job.target.untaken_since_ms = "cancelled", None
        run.missed_count = run.missed_count or int(not run.number)
        lifecycle.end_run(tx, job, run, "failed" if run.number else "missed", "not_taken")

    def tend(self, tx: Transaction, job: Job, owner: Owner) -> None:
        """Note that nobody takes its triggers, unless its consumer is only busy with another."""
        if (at_ms := job.untaken_at_ms) is None or at_ms > tx.now_ms:
            return
        runs = (
            run for each in (job, *tx.peek(JOBS, owner.sibling_ids())) for run in each.open_runs
        )
        if any(run.is_in_flight and run.wake_at_ms > tx.now_ms for run in runs):
            job.target.attended_at_ms = tx.now_ms
        else:
            job.target.untaken_since_ms = at_ms - TAKEN_WITHIN_MS

    def receiver(self, destination: Destination) -> None:
        return None

    def readiness(self, destination: Destination, now_ms: int) -> tuple[bool, str]:
        return True, "Triggers wait in the inbox, so no webhook is needed."


def take(tx: Transaction, inbox: Destination, jobs: list[Job], lease_sec: int) -> Lease | None:
    """Lease the oldest trigger on offer among the inbox's `jobs`. Of racing takers, one commits."""
    if inbox.kind != INBOX:
        raise invalid_state("Triggers go to a webhook here, so there is no inbox to take from.")
    offers = [
        (run.id, job.id) for job in jobs for run in job.unheld_runs if _can_take(tx, job, run)
    ]
    for run_id, job_id in sorted(offers):
        # Read again, this time as a condition of the commit.
        job = tx.get(JOBS, job_id)
        for run in job.unheld_runs if job else ():
            if job and run.id == run_id:
                return _lease(tx, job, run, lease_sec)
    return None


def _can_take(tx: Transaction, job: Job, run: Run) -> bool:
    """Whether the run is on offer, and the job's limits have room for it."""
    has_room = not job.has_run_enough and not job.budget_wait_ms(tx.now_ms)
    is_allowed = run.is_on_offer and (run.number > 0 or has_room)
    return is_allowed and not attempts.held_until_ms(tx, job, run)


def _lease(tx: Transaction, job: Job, run: Run, lease_sec: int) -> Lease:
    attempts.start(tx, job, run)
    job.target.untaken_since_ms = None
    expires_at_ms = completions.lease_end_ms(tx, job, run.attempts[-1], lease_sec)
    attempts.accept(tx, run, until_ms=expires_at_ms)
    owner = extensions_of(tx).owner_of(tx, job)
    headers, body = trigger_for(tx, job, run, owner, expects_report=True).stamp(tx.now_ms)
    save_job(tx, job)
    url = completions.complete_url(tx, job, run)
    return Lease(headers, body, url, expires_at_ms, completions.longest_attempt_sec(job))
