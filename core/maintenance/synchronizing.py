"""Working out wake times afresh: after an update of the zone data, or a clock set far back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from agentcron.core.delivery.deadlines import CLAIM_MS, LOOKAHEAD_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.maintenance.rewinding import FAR_AHEAD_MS, rewind, shows_far_clock
from agentcron.core.ports.store import Change, Record, StoreUnavailable
from agentcron.core.schedules.schedule import Cron, Interval, Rule, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 200

Repair = Callable[[Transaction, Job], bool]
"""Changes a job in place, and says whether it must be saved."""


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
        corrected += repair_page(engine, page, _sync)
        after = page[-1].key[1]
    return Synchronized(checked, corrected)


def repair_page(engine: Engine, page: Sequence[Record], repair: Repair) -> int:
    """Correct a page of jobs, and return how many needed it.

    One commit for the page. A job that has changed since it was read gets another look.
    """
    now_ms = engine.clock.now_ms()
    changes: dict[str, Change] = {}
    for record in page:
        tx, job_id = engine.begin(now_ms, {record.key: record}), record.key[1]
        try:
            if _repair(tx, job_id, repair) and (change := tx.change()):
                changes[job_id] = change
        except StoreUnavailable:
            raise
        except Exception:
            continue  # The worker reports it when it falls due. It must not hold up the rest.
    applied = engine.store.commit(list(changes.values())) if changes else []
    return sum(
        was_applied or engine.transact(partial(_repair, job_id=job_id, repair=repair))
        for job_id, was_applied in zip(changes, applied, strict=True)
    )


def after_setback(tx: Transaction, job: Job) -> bool:
    """The repair for a clock that is known to have been set far back."""
    return rewind(tx, job) or _correct_wake(tx, job)


def if_stranded(tx: Transaction, job: Job) -> bool:
    """The repair for a job that sleeps because a clock that was far ahead wrote or claimed it."""
    stored_wake_ms = tx.stored_wake_ms(JOBS.key(job.id))
    if stored_wake_ms is None or stored_wake_ms <= tx.now_ms + FAR_AHEAD_MS:
        return False
    return _rewind_on_proof(tx, job) or job.wake_at_ms != stored_wake_ms


def _repair(tx: Transaction, job_id: str, repair: Repair) -> bool:
    job = tx.get(JOBS, job_id)
    if job is None or not repair(tx, job):
        return False
    save_job(tx, job)
    return True


def _sync(tx: Transaction, job: Job) -> bool:
    return _rewind_on_proof(tx, job) or _correct_wake(tx, job)


def _rewind_on_proof(tx: Transaction, job: Job) -> bool:
    return shows_far_clock(job, tx.now_ms) and rewind(tx, job)


def _correct_wake(tx: Transaction, job: Job) -> bool:
    stored_next_ms = job.progress.next_run_at_ms
    # Timers and plain intervals owe nothing to zones, and an occurrence that is due stays due.
    zoned = (Cron, Rule, Interval) if job.spec.options.quiet else (Cron, Rule)
    if isinstance(job.spec.schedule, zoned) and stored_next_ms and stored_next_ms > tx.now_ms:
        job.progress.next_run_at_ms = _next_ms(job, job.timing, stored_next_ms, tx.now_ms)
    is_on_time = _wakes_on_time(job, tx.stored_wake_ms(JOBS.key(job.id)), tx.now_ms)
    return job.progress.next_run_at_ms != stored_next_ms or not is_on_time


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
