"""Which jobs use each declared target, kept so that finding them reads no other job."""

from collections.abc import Iterator
from itertools import islice

from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

_BATCH_SIZE = 200


class TargetUser(Stored):
    job_id: str


TARGET_USERS = Table("target-users", TargetUser)


def declared_names(job: Job) -> set[str]:
    """The declared targets that the job wakes, watches, or hands something on to."""
    watched = job.watch.target if job.watch else None
    return {name for name in (job.target.name, job.spec.then, job.spec.on_failure, watched) if name}


def note_use(tx: Transaction, stored: Job | None, job: Job) -> None:
    """Record what has changed since the job was last stored."""
    before, after = _in_use(stored) if stored else set(), _in_use(job)
    if before == after:
        return
    for name in sorted(before - after):
        tx.delete(TARGET_USERS, job.id, name)
    for name in sorted(after - before):
        tx.put(TARGET_USERS, job.id, TargetUser(job.id), name)


def jobs_using(tx: Transaction, name: str) -> Iterator[Job]:
    """The jobs that may yet wake the target, or hand something on to it."""
    job_ids = (user.job_id for user in tx.scan(TARGET_USERS, name, page_size=_BATCH_SIZE))
    while batch := list(islice(job_ids, _BATCH_SIZE)):
        yield from tx.peek(JOBS, batch)


def _in_use(job: Job) -> set[str]:
    if not (job.target.name or job.spec.then or job.spec.on_failure or job.watch):
        return set()
    is_over = job.status in ("completed", "deleted") and not job.progress.runs
    is_test = job.origin is not None and job.origin.purpose == "test"
    return set() if is_over or is_test else declared_names(job)
