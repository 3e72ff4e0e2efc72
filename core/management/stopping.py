"""Stops one run. It is not retried, counts as no failure, and leaves the timetable alone."""

from agentcron.core.base.errors import invalid_state
from agentcron.core.delivery import attempts
from agentcron.core.jobs.causes import RUN_STOPPED
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction


def stop_run(tx: Transaction, job: Job, run: Run) -> None:
    """Stop a run that is waiting or under way. A repeat changes nothing."""
    if run.final_reason == RUN_STOPPED:
        return
    if run.status != "pending":
        raise invalid_state(f"The run has already ended, as {run.status}.")
    attempts.stop(tx, job, run)
    save_job(tx, job)
