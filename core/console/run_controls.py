"""Stopping a run, and sending runs again, for a visitor who may change their jobs."""

from agentcron.core.base.errors import invalid_state
from agentcron.core.console.overview import whose_jobs
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.management import requested_runs, resending, run_log, stopping
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction


def stop(tx: Transaction, visitor: Visitor, job_id: str, run_id: str) -> None:
    job, _ = visitor.job(tx, job_id, to_change=True)
    stopping.stop_run(tx, job, run_log.find_run(tx, job, run_id))


def resend(tx: Transaction, visitor: Visitor, job_id: str, run_id: str) -> None:
    job, _ = visitor.job(tx, job_id, to_change=True)
    run = run_log.find_run(tx, job, run_id)
    check_resendable(tx, job, run)
    requested_runs.retry_run(tx, job, run)


def check_resendable(tx: Transaction, job: Job, run: Run) -> None:
    if job.status == "deleted":
        raise invalid_state("Its job has been deleted.")
    requested_runs.check_resendable(tx, job, run)


def resend_all(
    engine: Engine, visitor: Visitor, chosen: list[resending.Chosen]
) -> resending.Resent:
    """It commits in batches of its own."""
    tx = engine.begin(engine.clock.now_ms())
    tx.prefetch(JOBS.key(it.job_id) for it in chosen)
    for it in chosen:
        visitor.job(tx, it.job_id, to_change=True)
    return resending.resend_all(engine, visitor.job_id or whose_jobs(visitor), set(chosen))
