"""Step 2 of the cycle: what a job needs at an instant, as a change and the sends that follow it."""

from agentcron.core.delivery import completions, requests
from agentcron.core.delivery.interfaces import Halt, Uptime, extensions_of, target_of
from agentcron.core.delivery.preconditions import first_objection
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.management import backfills
from agentcron.core.storage.transaction import Transaction


def decide(tx: Transaction, job: Job, uptime: Uptime) -> list[requests.Send]:
    """Change `job` to what it will be at `tx.now_ms`, which may still be ahead."""
    lifecycle.expire_unclaimed(tx, job)
    owner = extensions_of(tx).owner_of(tx, job)
    target_of(tx, job.target).tend(tx, job, owner)
    requests.lose_overdue(tx, job)
    completions.expire_accepted(tx, job)
    objection = first_objection(tx, job)
    if isinstance(objection, Halt):
        lifecycle.suspend(tx, job, objection.cause, cancel_runs=True)
    owner.dispatch_due(uptime, objection)
    backfills.advance(tx, job)
    sends = requests.begin_due(tx, job, owner)
    if sends and job.target.shown_endpoint is None:
        job.progress.lane = sends[0].action.lane  # A plan waits for room in this one.
    return sends
