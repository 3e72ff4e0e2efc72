"""Stopping a run, and sending runs again, for a visitor who may change their jobs."""

from agentcron.core.base.errors import invalid_state
from agentcron.core.base.identifiers import is_id
from agentcron.core.console.overview import whose_jobs
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS, run_of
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


def resend_all(engine: Engine, visitor: Visitor, ids: list[tuple[str, str]]) -> resending.Resent:
    """`ids` are those of a job and its run. It commits in batches of its own."""
    tx = engine.begin(engine.clock.now_ms())
    ids = [pair for pair in dict.fromkeys(ids) if is_id("job", pair[0]) and is_id("run", pair[1])]
    tx.prefetch(key for job, run in ids for key in (JOBS.key(job), RUNS.key(run, job)))
    found = []
    for job_id, run_id in ids:
        job, _ = visitor.job(tx, job_id, to_change=True)
        if run := run_of(tx, job, run_id):
            found.append((job, run))
    sent, _ = resending.resend_all(engine, visitor.job_id or whose_jobs(visitor), found)
    return resending.Resent(sent, len(ids) - sent)
