"""Runs by outcome and time: those of every job, and again those of each member's jobs.

So that a dispatch pays nothing for the first, a run that leaves at once joins it only when it is
next saved. Until then `just_sent` finds it. A hand-on is in neither, but is shown with its cause.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Literal

from agentcron.core.jobs.events import RunSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS, next_to_wake, run_of
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.listing.indexing import EVERYWHERE
from agentcron.core.management import run_log
from agentcron.core.ports.store import Store
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

_RUNS_PER_COMMIT = 200
_WAKES_READ = 200

Outcome = RunStatus | Literal["unchanged"]
"""Checks that woke nobody are kept apart from other cancelled runs, which they would bury."""
JobRun = tuple[Job, Run]


class RunEntry(Stored):
    run_id: str
    job_id: str
    expires_at_ms: int | None = None


RUN_INDEX = Table("run-index", RunEntry, expiry=lambda entry: entry.expires_at_ms)


def outcome_of(run: Run) -> Outcome:
    return "unchanged" if run.final_reason in ("unchanged", "first_check") else run.status


def index_run(tx: Transaction, event: RunSaved) -> None:
    """Move the run's entries if its status has changed. It reads nothing."""
    job, run = event
    if job.origin:
        return
    if run.status != "pending" or run.counted or not (run.is_in_flight or run.is_checking):
        list_among_all(tx, job.id, run)
    member_id = job.access.member_id
    if member_id and (run.counted is None or run.counted.status != run.status):
        if run.counted:
            tx.delete(RUN_INDEX, run.id, _section(member_id, run.counted.status))
        _put(tx, member_id, job.id, run)


def list_among_all(tx: Transaction, job_id: str, run: Run) -> None:
    if run.listed_as != outcome_of(run):
        if run.listed_as:
            tx.delete(RUN_INDEX, run.id, _section(EVERYWHERE, run.listed_as))
        run.listed_as = outcome_of(run)
        _put(tx, EVERYWHERE, job_id, run)


def index_log(engine: Engine, job: Job) -> None:
    """Add the runs that a job had before it was adopted. A repeat finishes an interrupted one."""

    def add(tx: Transaction, run_ids: list[str]) -> None:
        tx.prefetch(RUNS.key(run_id, job.id) for run_id in run_ids)
        current = tx.get(JOBS, job.id)
        for run_id in run_ids:
            if current and (run := run_of(tx, current, run_id)):
                _put(tx, current.access.member_id or "", current.id, run)

    log = run_log.newest_first(engine.begin(engine.clock.now_ms()), job)
    while batch := [run.id for run in islice(log, _RUNS_PER_COMMIT)]:
        engine.transact(partial(add, run_ids=batch))


def just_sent(store: Store) -> list[RunEntry]:
    """Runs that have yet to join the index of all. Their timeouts put their jobs next to wake."""
    return [
        RunEntry(run.id, job.id)
        for job in next_to_wake(store, _WAKES_READ)
        for run in job.progress.runs
        if not (run.listed_as or job.origin)
    ]


def entries(
    tx: Transaction,
    whose: str,
    outcomes: Iterable[Outcome],
    bounds: tuple[str, str],
    page_size: int,
    *,
    reverse: bool = True,
    unlisted: Iterable[RunEntry] = (),
) -> Iterator[RunEntry]:
    """The entries whose run ids lie between the bounds. In `reverse` the newest comes first."""
    after, before = bounds
    scans = [
        tx.scan(RUN_INDEX, it, after=after, before=before, reverse=reverse, page_size=page_size)
        for it in (_section(whose, outcome) for outcome in outcomes if after < before)
    ]
    more = sorted(
        (it for it in unlisted if after < it.run_id < before), key=_run_id, reverse=reverse
    )
    merged = heapq.merge(*scans, more, key=_run_id, reverse=reverse)
    # What changed its status between two scans was in both sections.
    return (next(same) for _, same in groupby(merged, _run_id))


def load(
    tx: Transaction, found: Iterator[RunEntry], admits: Callable[[Job], bool], batch_size: int
) -> Iterator[tuple[str, JobRun | None]]:
    """Each entry's run id, with its job and run if the job is admitted."""
    while batch := list(islice(found, batch_size)):
        jobs = {it.id: it for it in tx.peek(JOBS, {entry.job_id for entry in batch}) if admits(it)}
        tx.prefetch(RUNS.key(it.run_id, it.job_id) for it in batch if it.job_id in jobs)
        for entry in batch:
            job = jobs.get(entry.job_id)
            run = run_of(tx, job, entry.run_id) if job else None
            yield entry.run_id, (job, run) if job and run else None


def _put(tx: Transaction, whose: str, job_id: str, run: Run) -> None:
    expires_at_ms = None if run.final_at_ms is None else run.final_at_ms + tx.policy.retention_ms
    entry = RunEntry(run.id, job_id, expires_at_ms)
    tx.put(RUN_INDEX, run.id, entry, _section(whose, outcome_of(run)))


def _section(whose: str, outcome: str) -> str:
    return f"{whose}/{outcome}"


def _run_id(entry: RunEntry) -> str:
    return entry.run_id
