"""What a job's lifecycle reports. With alerts off, nothing is stored."""

from agentcron.core.alerts.outbox import KEPT_MS, raise_alert
from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.trouble import trouble_of
from agentcron.core.ports.store import Tally
from agentcron.core.stats.tallies import period_start, sample_of
from agentcron.core.storage.transaction import Transaction

_MISSES = "alert-misses"
# A tally cannot be deleted, and a worker may be adding to one as it is emptied.
_EMPTIED_KEPT_MS = 10 * MINUTE_MS


def report_disabled(tx: Transaction, job: Job) -> None:
    if tx.policy.alerts_enabled:
        raise_alert(
            tx,
            "job_disabled",
            f"{job.id} is disabled after {job.consecutive_failures} failed runs in a row. "
            "Fix its receiver, then resume it.",
            job_id=job.id,
            name=job.name,
            consecutive_failures=job.consecutive_failures,
            last_failure=job.last_failure,
        )


def report_trouble(tx: Transaction, job: Job) -> None:
    """At most once a day for a job. Misses have an alert of their own."""
    trouble = trouble_of(job) if tx.policy.alerts_enabled else None
    if trouble is None or trouble.state not in ("failing", "unattended"):
        return
    if job.alerted_at_ms is None or job.alerted_at_ms + DAY_MS <= tx.now_ms:
        job.alerted_at_ms = tx.now_ms
        raise_alert(
            tx,
            "job_failing",
            f"{job.id} is {trouble.state}: {trouble.cause}.",
            job_id=job.id,
            name=job.named.name if job.named else job.name,
            condition=trouble.state,
            cause=trouble.cause,
        )


def report_missed(tx: Transaction, run: Run) -> None:
    """A tally, which any number of jobs and workers can add to without meeting."""
    if tx.policy.alerts_enabled and (count := sample_of(run).missed_by_scheduler):
        minute_ms = period_start(run.scheduled_at_ms, MINUTE_MS)
        tx.add(Tally((_MISSES, str(minute_ms)), count, tx.now_ms + KEPT_MS))


def take_misses(tx: Transaction) -> list[tuple[int, int]]:
    """Each minute in which stretches of misses ended, oldest first, with how many they held.

    Tallies set no condition on a commit, so the caller must read a record first and then write it.
    """
    found = {minute: count for minute, count in tx.tallies(_MISSES).items() if count > 0}
    for minute, count in found.items():
        tx.add(Tally((_MISSES, minute), -count, tx.now_ms + _EMPTIED_KEPT_MS))
    return sorted((int(minute), count) for minute, count in found.items())
