"""The run log: a job's open runs and its ended ones, as one list."""

import heapq
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import id_floor, is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import RUNS, run_of
from agentcron.core.jobs.runs import Run, RunStatus, Sample
from agentcron.core.stats.tallies import JOB_PERIOD_MS, job_periods, sample_of
from agentcron.core.storage.transaction import Transaction

PAGE_SIZES = range(1, 200 + 1)
DEFAULT_PAGE_SIZE = 50

Admits = Callable[[Sample], bool]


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
    admits: Admits | None = None,
) -> Iterator[Run]:
    """The job's runs that match, newest first. `since_ms` and `until_ms` are both included."""
    if cursor is not None and not is_id("run", cursor):
        raise invalid("cursor", "cursor must be the next_cursor of an earlier page.")
    bounds = id_bounds(since_ms, until_ms, cursor)
    return between(tx, job, bounds, [status] if status else (), admits=admits)


def id_bounds(since_ms: int | None, until_ms: int | None, cursor: str | None) -> tuple[str, str]:
    """The ids between which lie the runs of a period that are older than the cursor."""
    end = "~" if until_ms is None else id_floor("run", until_ms + 1)
    return id_floor("run", since_ms or 0), min(cursor or end, end)


def between(
    tx: Transaction,
    job: Job,
    bounds: tuple[str, str],
    statuses: Collection[RunStatus] = (),
    *,
    admits: Admits | None = None,
    reverse: bool = True,
    page_size: int = 64,
) -> Iterator[Run]:
    """The job's runs whose ids lie between the bounds. In `reverse` the newest comes first."""
    after, before = bounds

    def is_wanted(sample: Sample) -> bool:
        return (not statuses or sample.status in statuses) and (not admits or admits(sample))

    spans = _spans(tx, job, bounds, is_wanted) if statuses or admits else [bounds]
    # A run that ended since the job was read is in both places.
    open_ids = {run.id for run in job.progress.runs}
    ended = (
        run
        for low, high in sorted(spans, reverse=reverse)
        if low < high
        for run in tx.scan(
            RUNS, job.id, after=low, before=high, reverse=reverse, page_size=page_size
        )
        if run.id not in open_ids
    )
    still_open = sorted(
        (run for run in job.progress.runs if after < run.id < before), key=_id, reverse=reverse
    )
    merged = heapq.merge(still_open, ended, key=_id, reverse=reverse)
    return (run for run in merged if is_wanted(sample_of(run)))


def _spans(
    tx: Transaction, job: Job, bounds: tuple[str, str], admits: Admits
) -> list[tuple[str, str]]:
    """Where to look. The tallies tell, so a rare status costs no scan of the whole log."""
    after, before = bounds
    return [
        (max(after, id_floor("run", at_ms)), min(before, id_floor("run", at_ms + JOB_PERIOD_MS)))
        for at_ms in {at_ms for at_ms, sample, _ in job_periods(tx, job.id, 0) if admits(sample)}
    ]


def _id(run: Run) -> str:
    return run.id
