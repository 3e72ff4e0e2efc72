"""Each target's jobs and last outcome, as far as one visitor reaches. A page's cost is bounded."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import id_floor
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.listing import run_index
from agentcron.core.listing.indexing import EVERYWHERE
from agentcron.core.listing.owned_jobs import JobFilter, page_of_jobs
from agentcron.core.management import run_log
from agentcron.core.management.owning import is_owned_by
from agentcron.core.management.target_users import jobs_using
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import TARGETS, DeclaredTarget

TARGETS_PER_PAGE = 20
JOBS_READ = 100
JOBS_ASKED = 10
"""Of a target's jobs, those whose logs are read."""
_RUNS_READ = 60


class Outcome(NamedTuple):
    at_ms: int
    status: Literal["succeeded", "failed"]
    job_id: str
    run_id: str
    """The run that woke the target, checked it, or handed something on to it."""


class TargetUse(NamedTuple):
    name: str
    kind: str
    jobs: list[Job]
    """Those that were last due come first."""
    has_more_jobs: bool
    last: Outcome | None


def page_of_uses(
    tx: Transaction, visitor: Visitor, cursor: str | None
) -> tuple[list[TargetUse], str | None]:
    if visitor.owner_id is None:
        raise Refusal("forbidden", "A job's token opens that job, and no list of targets.")
    granted = (it for it in tx.scan(TARGETS, after=cursor) if it.is_granted_to(visitor.owner_id))
    found = list(islice(granted, TARGETS_PER_PAGE + 1))
    page = found[:TARGETS_PER_PAGE]
    next_cursor = page[-1].name if len(found) > len(page) else None
    recent = _jobs_that_last_ran(tx) if visitor.is_operator else []
    return [_use(tx, visitor, visitor.owner_id, target, recent) for target in page], next_cursor


def _jobs_that_last_ran(tx: Transaction) -> list[Job]:
    """Anyone's. The operator has no other way to another member's finished jobs."""
    bounds = "", id_floor("run", tx.now_ms + 1)
    entries = run_index.entries(tx, EVERYWHERE, ("succeeded", "failed"), bounds, JOBS_READ)
    return tx.peek(JOBS, {entry.job_id for entry in islice(entries, JOBS_READ)})


def _use(
    tx: Transaction, visitor: Visitor, owner_id: str, target: DeclaredTarget, recent: list[Job]
) -> TargetUse:
    users = list(islice(jobs_using(tx, target.name), JOBS_READ))
    # A job that has finished uses it no more, but may have been the last to wake it.
    own = page_of_jobs(tx, JobFilter(owner_id, target=target.name), JOBS_READ, None)
    ran = [job for job in recent if job.target.name == target.name and job.status != "deleted"]
    reached = {
        job.id: job
        for job in (*users, *own.items, *ran)
        if (visitor.is_operator and job.origin is None) or is_owned_by(job, owner_id)
    }
    jobs = sorted(reached.values(), key=lambda job: -job.progress.last_occurrence_ms)
    outcomes = (it for job in jobs[:JOBS_ASKED] for it in _outcomes(tx, job, target.name))
    has_more_jobs = len(users) == JOBS_READ or own.next_cursor is not None
    return TargetUse(target.name, target.kind, jobs, has_more_jobs, max(outcomes, default=None))


def _outcomes(tx: Transaction, job: Job, name: str) -> Iterator[Outcome]:
    """The latest in each way that the job uses the target."""
    runs = list(islice(run_log.newest_first(tx, job), _RUNS_READ))
    if job.target.name == name:
        sent = (it for run in runs for it in _sent(run, job.id, run.id))
        yield from islice((it for it in sent if it.at_ms >= job.target.named_at_ms), 1)
    if job.watch and job.watch.target == name:
        yield from islice(_checks(job.id, job.watch.edition, runs), 1)
    if name in (job.spec.then, job.spec.on_failure):
        yield from islice(_handed_on(tx, job.id, name, runs), 1)


def _sent(run: Run, job_id: str, run_id: str) -> Iterator[Outcome]:
    """The run's attempts that have ended, newest first."""
    for attempt in reversed(run.attempts):
        if attempt.outcome in ("succeeded", "retryable", "failed", "lost"):
            at_ms = attempt.sent_at_ms or attempt.due_at_ms
            is_good = attempt.outcome == "succeeded"
            yield Outcome(at_ms, "succeeded" if is_good else "failed", job_id, run_id)


def _checks(job_id: str, edition: int, runs: list[Run]) -> Iterator[Outcome]:
    for run in runs:
        if (check := run.check) and check.edition == edition and check.result:
            at_ms = check.sent_at_ms or run.scheduled_at_ms
            is_good = check.result != "failed"
            yield Outcome(at_ms, "succeeded" if is_good else "failed", job_id, run.id)


def _handed_on(tx: Transaction, job_id: str, name: str, runs: list[Run]) -> Iterator[Outcome]:
    sources = {carrier_id: run.id for run in runs for carrier_id in run.hand_on_ids}
    for carrier in tx.peek(JOBS, sources):
        if carrier.target.name == name:
            for run in run_log.newest_first(tx, carrier):
                yield from _sent(run, job_id, sources[carrier.id])
