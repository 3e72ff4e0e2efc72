"""Keeps a watch's snapshots, sealed and outside the job's record, while they are needed."""

from agentcron.core.jobs.events import JobSaved
from agentcron.core.jobs.job import Job
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction


class StoredSnapshot(Stored):
    json: Sealed


SNAPSHOTS = Table("snapshots", StoredSnapshot)


def save_snapshot(tx: Transaction, job: Job, fingerprint: str, snapshot_json: str) -> None:
    if fingerprint not in job.progress.snapshot_ids:
        job.progress.snapshot_ids.append(fingerprint)
        tx.put(SNAPSHOTS, fingerprint, StoredSnapshot(tx.cipher.seal(snapshot_json)), job.id)


def snapshot_json(tx: Transaction, job: Job, fingerprint: str | None) -> str:
    """Empty if there is none."""
    found = tx.get(SNAPSHOTS, fingerprint, job.id) if fingerprint else None
    return tx.cipher.unseal(found.json) if found else ""


def drop_unused(tx: Transaction, event: JobSaved) -> None:
    job, watch = event.job, event.job.watch
    if not job.progress.snapshot_ids:
        return
    used: set[str | None] = set()
    if watch:
        holders = [watch.seen, *(run.check for run in job.open_runs)]
        used = {it.reading.fingerprint for it in holders if it and it.reading}
        used.add(watch.delivered_fingerprint)
    for fingerprint in set(job.progress.snapshot_ids) - used:
        job.progress.snapshot_ids.remove(fingerprint)
        tx.delete(SNAPSHOTS, fingerprint, job.id)
