"""A member's jobs, by label, target and status. A page costs the same however many there are."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from agentcron.core.base.errors import invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing.index import browse, entry_key
from agentcron.core.listing.indexing import owned_section
from agentcron.core.listing.lists import JOB_STATUSES
from agentcron.core.listing.paging import Found
from agentcron.core.management.owning import has_labels, is_owned_by
from agentcron.core.storage.transaction import Transaction

LISTED_STATUSES = tuple(status for status in JOB_STATUSES if status != "deleted")
_BATCH_SIZE = 200


class JobFilter(NamedTuple):
    member_id: str
    labels: Sequence[tuple[str, str]] = ()
    """A job must have all of them."""
    target: str | None = None
    status: str | None = None

    def admits(self, job: Job) -> bool:
        return (
            is_owned_by(job, self.member_id)
            and has_labels(job, self.labels)
            and self.target in (None, job.target.name)
            and self.status in (None, job.status)
        )


def page_of_jobs(tx: Transaction, wanted: JobFilter, limit: int, cursor: str | None) -> Found[Job]:
    """The jobs that match, newest first."""
    if cursor is not None and not is_id("job", cursor):
        raise invalid("cursor", "cursor must be the next_cursor of an earlier page.")
    ids = job_ids(tx, wanted, cursor, limit + 1)
    jobs: list[Job] = []
    while len(jobs) <= limit and (batch := list(islice(ids, limit + 1))):
        jobs += filter(wanted.admits, tx.peek(JOBS, batch))
    return Found(jobs[:limit], jobs[limit - 1].id if len(jobs) > limit else None)


def job_ids(
    tx: Transaction, wanted: JobFilter, past_id: str | None = None, page_size: int = _BATCH_SIZE
) -> Iterator[str]:
    """The jobs of the status that have the first label, or else the target, newest first."""
    label = wanted.labels[0] if wanted.labels else None
    sections = [
        owned_section(wanted.member_id, status, label, None if label else wanted.target)
        for status in ([wanted.status] if wanted.status else LISTED_STATUSES)
    ]
    past_key = entry_key("id", past_id, past_id) if past_id else ""
    entries = browse(tx, sections, "id", past_key=past_key, reverse=True, page_size=page_size)
    # What changed its status between two scans was in both sections.
    return (job_id for job_id, _ in groupby(entry.id for entry in entries))
