"""What becomes of a run once its check has ended: it wakes the agent, or it ends unsent."""

from agentcron.core.base.errors import Refusal
from agentcron.core.delivery import catchup
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Attempt, Run
from agentcron.core.jobs.watch_state import Check, Reading, Watch
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.last_told import end_unsent, last_told

FAILURE_PREFIX = "check_"


def settle(
    tx: Transaction, job: Job, run: Run, watch: Watch, check: Check, reading: Reading
) -> None:
    if (job.last_failure or "").startswith(FAILURE_PREFIX):
        job.clear_failures()
    job.last_miss = None  # This reading makes up for any check that was missed.
    withheld_for = None if run.is_requested else catchup.withholding_cause(tx, job)
    # A trigger that is waiting gives way to this one, or to the news that it is needless.
    is_undone = reading.fingerprint == watch.delivered_fingerprint
    replaces = not run.is_requested and (is_undone or not withheld_for)
    if replaces and not _is_on_its_way(job, watch, reading):
        catchup.supersede_earlier(tx, job)
    told, _ = last_told(job, watch)
    check.result = "unchanged" if reading.fingerprint == told else "changed"
    if check.result == "unchanged" and not run.is_requested:
        watch.wakeups_saved += 1
        end_unsent(tx, job, run, "cancelled", "unchanged")
    elif withheld_for:
        run.missed_count = 1
        end_unsent(tx, job, run, "missed", withheld_for)
    else:
        check.reading, check.turn = reading, watch.next_turn()
        # The time that the API took is not lateness of ours.
        run.attempts = [Attempt(due_at_ms=max(tx.now_ms, run.scheduled_at_ms))]
        if job.owner:
            job.owner.lane = ""  # It is done with the API, whose backlog must not hold it up.
        if not job.inbox:
            lifecycle.number_run(tx, job, run)


def fail(tx: Transaction, job: Job, run: Run, check: Check, problem: Refusal) -> None:
    check.result, check.problem = "failed", problem.message
    cause = FAILURE_PREFIX + problem.code
    job.count_failure(run.scheduled_at_ms, cause)
    end_unsent(tx, job, run, "failed", cause)


def _is_on_its_way(job: Job, watch: Watch, reading: Reading) -> bool:
    """Not if it has failed: a new occurrence takes over from a retry, as on any schedule."""
    fingerprint, carrier = last_told(job, watch)
    if carrier is None or fingerprint != reading.fingerprint:
        return False
    return carrier.attempts[-1].outcome == "in_flight" or not carrier.count("retryable")
