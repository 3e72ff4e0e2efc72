"""Working out wake times afresh, as after an update of the zone data."""

from functools import partial
from typing import NamedTuple

from agentcron.core.engine import Engine
from agentcron.core.jobs.repository import JOBS, save_job
from agentcron.core.schedules.schedule import Cron
from agentcron.core.storage.transaction import Transaction


class Synchronized(NamedTuple):
    checked: int
    corrected: int


def sync_schedules(engine: Engine) -> Synchronized:
    """Each correction is conditional on the job, so it is safe beside live workers."""
    checked = corrected = 0
    for job in engine.begin(engine.clock.now_ms()).scan(JOBS):
        checked += 1
        corrected += engine.transact(partial(_sync, job_id=job.id))
    return Synchronized(checked, corrected)


def _sync(tx: Transaction, job_id: str) -> bool:
    job = tx.get(JOBS, job_id)
    if job is None:
        return False
    stored_next_ms = job.next_run_at_ms
    # Timers and intervals owe nothing to zones, and an occurrence that is due stays due.
    if isinstance(job.schedule, Cron) and (stored_next_ms or 0) > tx.now_ms:
        after_ms = max(tx.now_ms, job.last_occurrence_ms, job.updated_at_ms)
        job.next_run_at_ms = job.schedule.next_after(after_ms) or stored_next_ms
    stored_wake_ms = tx.stored_wake_ms(JOBS.key(job_id))
    if (job.next_run_at_ms, job.wake_at_ms) == (stored_next_ms, stored_wake_ms):
        return False
    save_job(tx, job)
    return True
