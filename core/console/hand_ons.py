"""What became of the result, or the failure, that a run handed on."""

from typing import NamedTuple

from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction


class HandOn(NamedTuple):
    job: Job
    run: Run | None

    @property
    def has_failed(self) -> bool:
        """Whether it has been given up, or is being tried again."""
        run = self.run
        return run is not None and (run.is_retrying or run.status not in ("pending", "succeeded"))


def hand_ons_of(tx: Transaction, run: Run) -> list[HandOn]:
    carriers = tx.peek(JOBS, run.hand_on_ids)
    return [HandOn(job, next(run_log.newest_first(tx, job), None)) for job in carriers]
