"""The watch precondition: a run waits for its check, and goes out only if the value has changed."""

from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.dispatch import supersede_earlier
from agentcron.core.delivery.interfaces import Probe, Skip, source_of, target_of
from agentcron.core.delivery.preconditions import first_objection
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.causes import CHECK_FAILED_PREFIX
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Attempt, Run, RunStatus
from agentcron.core.jobs.watch_state import Check, Reading, Watch
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.last_told import last_told


def check_first(tx: Transaction, job: Job) -> Probe | None:
    return Probe(job.watch) if job.watch else None


def settle(
    tx: Transaction, job: Job, run: Run, watch: Watch, check: Check, reading: Reading
) -> None:
    """Let the run go out with this reading, or end it unsent."""
    if (job.failures.last_cause or "").startswith(CHECK_FAILED_PREFIX):
        job.failures.clear()
    job.failures.last_miss = None  # This reading makes up for any check that was missed.
    reports_changes = source_of(tx, watch).reports_changes
    if reports_changes and watch.delivered_fingerprint is None:
        watch.delivered_fingerprint, check.result = reading.fingerprint, "first"
        _end_unsent(tx, job, run, "cancelled", "first_check")
        return
    objection = None if run.is_requested else first_objection(tx, job, after=check_first)
    withheld_for = objection.cause if isinstance(objection, Skip) else None
    _, carrier = last_told(job, watch)
    # Until that run has ended, nobody knows which of its news must be told again.
    if reports_changes and carrier and carrier.is_under_way and not run.is_requested:
        withheld_for = withheld_for or "overlap"
    # A trigger that is waiting gives way to this one, or to the news that it is needless.
    is_undone = reading.fingerprint == watch.delivered_fingerprint
    if run.is_requested:
        replaces = reports_changes and carrier is not None and not carrier.is_under_way
    else:
        replaces = (is_undone or not withheld_for) and not _is_on_its_way(job, watch, reading)
    if replaces:
        supersede_earlier(tx, job)
    told, carrier = last_told(job, watch)
    # Only one open run carries news, or both would tell what they have in common.
    has_no_news = reports_changes and (is_undone or carrier is not None)
    if has_no_news and not run.is_requested:
        withheld_for = withheld_for or "overlap"
    check.result = "unchanged" if reading.fingerprint == told else "changed"
    if check.result == "unchanged" and not run.is_requested:
        watch.wakeups_saved += 1
        _end_unsent(tx, job, run, "cancelled", "unchanged")
    elif withheld_for:
        run.missed_count = 1
        _end_unsent(tx, job, run, "missed", withheld_for)
    else:
        check.reading, check.turn = None if has_no_news else reading, watch.next_turn()
        # The time that the API took is not lateness of ours.
        run.attempts = [Attempt(due_at_ms=max(tx.now_ms, run.scheduled_at_ms))]
        job.progress.lane = ""  # It is done with the API, whose backlog must not hold it up.
        target_of(tx, job.target).admit(tx, job, run)
        lifecycle.apply_run_limit(tx, job)


def fail(tx: Transaction, job: Job, run: Run, check: Check, problem: Refusal) -> None:
    check.result, check.problem = "failed", problem.message
    cause = CHECK_FAILED_PREFIX + problem.code
    job.failures.add(run.scheduled_at_ms, cause)
    _end_unsent(tx, job, run, "failed", cause)


def cancel_checks(tx: Transaction, job: Job) -> None:
    """End the runs that are being checked, since the watch has been replaced."""
    for run in job.open_runs:
        if run.is_checking:
            _end_unsent(tx, job, run, "cancelled", "watch_changed")


def _is_on_its_way(job: Job, watch: Watch, reading: Reading) -> bool:
    """Whether an open run carries this value. One that waits for a retry does not count."""
    fingerprint, carrier = last_told(job, watch)
    if carrier is None or fingerprint != reading.fingerprint:
        return False
    return carrier.attempts[-1].outcome == "in_flight" or not carrier.count("retryable")


def _end_unsent(tx: Transaction, job: Job, run: Run, status: RunStatus, reason: str) -> None:
    lifecycle.end_run(tx, job, run, status, reason)
    run.attempts = []
    if run.check:
        run.check.redirects = []
