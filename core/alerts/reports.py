"""Raises alerts from what happens to jobs. With alerts off, nothing is stored."""

from agentcron.core.alerts.outbox import KEPT_MS, raise_alert
from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.jobs.events import JobDisabled, JobSaved, RunEnded
from agentcron.core.jobs.trouble import trouble_of
from agentcron.core.ports.store import Tally
from agentcron.core.stats.tallies import period_start, sample_of
from agentcron.core.storage.transaction import Transaction

_MISSES = "alert-misses"
# A tally cannot be deleted, and a worker may be adding to one as it is emptied.
_EMPTIED_KEPT_MS = 10 * MINUTE_MS


def report_disabled(tx: Transaction, event: JobDisabled) -> None:
    job = event.job
    if tx.policy.alerts_enabled:
        raise_alert(
            tx,
            "job_disabled",
            f"{job.id} is disabled after {job.failures.in_a_row} failed runs in a row. "
            "Fix its receiver, then resume it.",
            job_id=job.id,
            name=job.spec.name,
            consecutive_failures=job.failures.in_a_row,
            last_failure=job.failures.last_cause,
        )


def report_trouble(tx: Transaction, event: JobSaved) -> None:
    """Raise an alert for a failing job, at most once a day. Misses have an alert of their own."""
    job = event.job
    trouble = trouble_of(job) if tx.policy.alerts_enabled and not job.origin else None
    if trouble is None or trouble.state not in ("failing", "unattended"):
        return
    if job.failures.alerted_at_ms is None or job.failures.alerted_at_ms + DAY_MS <= tx.now_ms:
        job.failures.alerted_at_ms = tx.now_ms
        raise_alert(
            tx,
            "job_failing",
            f"{job.id} is {trouble.state}: {trouble.cause}.",
            job_id=job.id,
            name=job.named.name if job.named else job.spec.name,
            condition=trouble.state,
            cause=trouble.cause,
        )


def report_missed(tx: Transaction, event: RunEnded) -> None:
    """Count a miss in a tally, which any number of workers can add to without a conflict."""
    if tx.policy.alerts_enabled and (count := sample_of(event.run).missed_by_scheduler):
        minute_ms = period_start(event.run.scheduled_at_ms, MINUTE_MS)
        tx.add(Tally((_MISSES, str(minute_ms)), count, tx.now_ms + KEPT_MS))


def take_misses(tx: Transaction) -> list[tuple[int, int]]:
    """Each minute in which stretches of misses ended, oldest first, with how many they held.

    Tallies set no condition on a commit, so the caller must read a record first and then write it.
    """
    found = {minute: count for minute, count in tx.tallies(_MISSES).items() if count > 0}
    for minute, count in found.items():
        tx.add(Tally((_MISSES, minute), -count, tx.now_ms + _EMPTIED_KEPT_MS))
    return sorted((int(minute), count) for minute, count in found.items())
