"""Keeps the change that woke a run, sealed and for as long as the run, for people to read."""

import json

from agentcron.core.delivery.triggers import change_of
from agentcron.core.jobs.events import RunEnded
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.messages import Change


class ToldChange(Stored):
    json: Sealed
    ended_at_ms: int


TOLD_CHANGES = Table("told-changes", ToldChange, ended=lambda change: change.ended_at_ms)


def keep_change(tx: Transaction, event: RunEnded) -> None:
    job, run = event
    reading = run.check.reading if run.check else None
    if reading and reading.change_json and job.status != "deleted":
        tx.put(TOLD_CHANGES, run.id, ToldChange(reading.change_json, tx.now_ms), job.id)


def find_change(tx: Transaction, job: Job, run: Run) -> Change | None:
    kept = tx.get(TOLD_CHANGES, run.id, job.id) if run.check else None
    return json.loads(tx.cipher.unseal(kept.json)) if kept else change_of(tx, run)
