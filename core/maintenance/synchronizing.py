"""Working out wake times afresh: after an update of the zone data, or a clock set far back."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from agentcron.core.delivery.deadlines import CLAIM_MS, LOOKAHEAD_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.maintenance.rewinding import is_ahead, rewind
from agentcron.core.ports.store import Change, Record
from agentcron.core.schedules.schedule import Cron, Interval, Rule, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.stats.setbacks import LARGE_SETBACK_MS
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 200


class Synchronized(NamedTuple):
    checked: int
    corrected: int


def sync_schedules(engine: Engine) -> Synchronized:
    """Work out every job's wake time afresh.

    Each correction is conditional on the job, so it is safe beside live workers.
    """
    checked = corrected = 0
    after = None
    while page := engine.store.scan(JOBS.partition(), after=after, limit=PAGE_SIZE):
        checked += len(page)
        corrected += sync_page(engine, page, LARGE_SETBACK_MS)
        after = page[-1].key[1]
    return Synchronized(checked, corrected)


def sync_page(engine: Engine, page: Sequence[Record], tolerance_ms: int) -> int:
    """Correct a page of jobs, and return how many needed it.

    One commit for the page. A job that has changed since it was read gets another look.
    """
    now_ms = engine.clock.now_ms()
    changes: dict[str, Change] = {}
    for record in page:
        tx, job_id = engine.begin(now_ms, {record.key: record}), record.key[1]
        if _sync(tx, job_id, tolerance_ms) and (change := tx.change()):
            changes[job_id] = change
    applied = engine.store.commit(list(changes.values())) if changes else []
    return sum(
        was_applied or engine.transact(partial(_sync, job_id=job_id, tolerance_ms=tolerance_ms))
        for job_id, was_applied in zip(changes, applied, strict=True)
    )


def is_stranded(engine: Engine, record: Record) -> bool:
    """Whether the job sleeps for long because a clock that was far ahead wrote or claimed it."""
    now_ms = engine.clock.now_ms()
    future_ms = now_ms + LARGE_SETBACK_MS
    if record.wake_at_ms is None or record.wake_at_ms <= future_ms:
        return False
    job = _readable_job(engine.begin(now_ms, {record.key: record}), record.key[1])
    return job is not None and (job.wake_at_ms != record.wake_at_ms or is_ahead(job, future_ms))


def _readable_job(tx: Transaction, job_id: str) -> Job | None:
    try:
        return tx.get(JOBS, job_id)
    except msgspec.DecodeError:
        return None  # The worker reports it when it falls due. It must not hold up the rest.


def _sync(tx: Transaction, job_id: str, tolerance_ms: int) -> bool:
    job = _readable_job(tx, job_id)
    if job is None:
        return False
    if rewind(tx, job, tolerance_ms):
        save_job(tx, job)
        return True
    stored_next_ms, stored_wake_ms = (
        job.progress.next_run_at_ms,
        tx.stored_wake_ms(JOBS.key(job_id)),
    )
    # Timers and plain intervals owe nothing to zones, and an occurrence that is due stays due.
    zoned = (Cron, Rule, Interval) if job.spec.options.quiet else (Cron, Rule)
    if isinstance(job.spec.schedule, zoned) and stored_next_ms and stored_next_ms > tx.now_ms:
        job.progress.next_run_at_ms = _next_ms(job, job.timing, stored_next_ms, tx.now_ms)
    if job.progress.next_run_at_ms == stored_next_ms and _wakes_on_time(
        job, stored_wake_ms, tx.now_ms
    ):
        return False
    save_job(tx, job)
    return True


def _next_ms(job: Job, cron: Schedule | Timing, stored_ms: int, now_ms: int) -> int:
    """The next occurrence under today's zone data. One that has moved is followed.

    Simply taking the next from now would lose one that has moved into the past, and repeat one
    that has fired and has since moved into the future.
    """
    upcoming_ms = cron.next_after(max(now_ms, job.progress.last_occurrence_ms, job.updated_at_ms))
    if upcoming_ms is None or upcoming_ms == stored_ms:
        return stored_ms
    later_ms = cron.next_after(stored_ms - 1)
    if later_ms is None or later_ms == stored_ms:
        return upcoming_ms
    as_far_back_ms = stored_ms - (later_ms - stored_ms)
    return (
        cron.stretch(max(as_far_back_ms, job.progress.last_occurrence_ms), stored_ms).last_ms
        or later_ms
    )


def _wakes_on_time(job: Job, stored_wake_ms: int | None, now_ms: int) -> bool:
    """Whether the stored wake time is right.

    A worker's claim puts the wake time off a little, and is left alone.
    """
    wake_ms = job.wake_at_ms
    if wake_ms is not None and stored_wake_ms is not None and wake_ms <= now_ms + LOOKAHEAD_MS:
        return stored_wake_ms <= now_ms + CLAIM_MS
    return wake_ms == stored_wake_ms
