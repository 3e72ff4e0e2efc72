"""The run log: a job's open runs and its ended ones, as one list."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import id_floor, is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import RUNS, run_of
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.stats.tallies import JOB_PERIOD_MS, periods_with
from agentcron.core.storage.transaction import Transaction

PAGE_SIZES = range(1, 200 + 1)
DEFAULT_PAGE_SIZE = 50


class RunPage(NamedTuple):
    runs: list[Run]
    next_cursor: str | None


def find_run(tx: Transaction, job: Job, run_id: str) -> Run:
    if run := run_of(tx, job, run_id):
        return run
    raise no_such_run(tx)


def no_such_run(tx: Transaction) -> Refusal:
    days = tx.policy.retention_days
    return Refusal("not_found", f"There is no such run here. Runs are kept for {days} days.")


def first_page(runs: Iterator[Run], limit: int = DEFAULT_PAGE_SIZE) -> RunPage:
    page = list(islice(runs, limit + 1))
    return RunPage(page[:limit], page[limit - 1].id if len(page) > limit else None)


def newest_first(
    tx: Transaction,
    job: Job,
    *,
    since_ms: int | None = None,
    until_ms: int | None = None,
    status: RunStatus | None = None,
    cursor: str | None = None,
) -> Iterator[Run]:
    """The job's runs that match, newest first. `since_ms` and `until_ms` are both included."""
    if cursor is not None and not is_id("run", cursor):
        raise invalid("cursor", "cursor must be the next_cursor of an earlier page.")
    after = id_floor("run", since_ms or 0)
    before = min(cursor or "~", "~" if until_ms is None else id_floor("run", until_ms + 1))
    # A run that ended since the job was read is in both places.
    open_ids = {run.id for run in job.progress.runs}
    ended = (run for run in _ended(tx, job, after, before, status) if run.id not in open_ids)
    still_open = sorted(
        (run for run in job.progress.runs if after < run.id < before), key=_id, reverse=True
    )
    merged = heapq.merge(still_open, ended, key=_id, reverse=True)
    return (run for run in merged if status in (None, run.status))


def _ended(
    tx: Transaction, job: Job, after: str, before: str, status: RunStatus | None
) -> Iterator[Run]:
    spans = [(after, before)]
    if status:
        # The tallies say where to look, so a rare status costs no scan of the whole log.
        spans = [
            (
                max(after, id_floor("run", at_ms)),
                min(before, id_floor("run", at_ms + JOB_PERIOD_MS)),
            )
            for at_ms in sorted(periods_with(tx, job.id, status), reverse=True)
        ]
    for low, high in spans:
        if low < high:
            yield from tx.scan(RUNS, job.id, after=low, before=high, reverse=True, page_size=64)


def _id(run: Run) -> str:
    return run.id
