"""The runs of each member's jobs, by status and time. A job with no member writes nothing here."""

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice

from agentcron.core.jobs.events import RunSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS, run_of
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.management import run_log
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

_RUNS_PER_COMMIT = 200


class RunEntry(Stored):
    run_id: str
    job_id: str
    expires_at_ms: int | None = None


RUN_INDEX = Table("run-index", RunEntry, expiry=lambda entry: entry.expires_at_ms)


def index_run(tx: Transaction, event: RunSaved) -> None:
    """Move the run's entry if its status has changed. It reads nothing."""
    job, run = event
    if job.access.member_id is None or job.origin:
        return
    if run.counted is None:
        _put(tx, job, run)
    elif run.counted.status != run.status:
        tx.delete(RUN_INDEX, run.id, _section(job.access.member_id, run.counted.status))
        _put(tx, job, run)


def index_log(engine: Engine, job: Job) -> None:
    """Add the runs that a job had before it was adopted. A repeat finishes an interrupted one."""

    def add(tx: Transaction, run_ids: list[str]) -> None:
        tx.prefetch(RUNS.key(run_id, job.id) for run_id in run_ids)
        current = tx.get(JOBS, job.id)
        for run_id in run_ids:
            if current and (run := run_of(tx, current, run_id)):
                _put(tx, current, run)

    log = run_log.newest_first(engine.begin(engine.clock.now_ms()), job)
    while batch := [run.id for run in islice(log, _RUNS_PER_COMMIT)]:
        engine.transact(partial(add, run_ids=batch))


def entries(
    tx: Transaction,
    member_id: str,
    statuses: Iterable[RunStatus],
    bounds: tuple[str, str],
    page_size: int,
) -> Iterator[RunEntry]:
    """The entries whose run ids lie between the bounds, newest first."""
    after, before = bounds
    scans = [
        tx.scan(RUN_INDEX, section, after=after, before=before, reverse=True, page_size=page_size)
        for section in (_section(member_id, status) for status in statuses if after < before)
    ]
    merged = heapq.merge(*scans, key=_run_id, reverse=True)
    # What changed its status between two scans was in both sections.
    return (next(same) for _, same in groupby(merged, _run_id))


def _put(tx: Transaction, job: Job, run: Run) -> None:
    expires_at_ms = None if run.final_at_ms is None else run.final_at_ms + tx.policy.retention_ms
    section = _section(job.access.member_id or "", run.status)
    tx.put(RUN_INDEX, run.id, RunEntry(run.id, job.id, expires_at_ms), section)


def _section(member_id: str, status: RunStatus) -> str:
    return f"{member_id}/{status}"


def _run_id(entry: RunEntry) -> str:
    return entry.run_id
