"""How many times a set of jobs wakes a target in its busiest 24 hours."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from agentcron.core.base.instants import DAY_MS
from agentcron.core.jobs.job import Job
from agentcron.core.management import run_log
from agentcron.core.schedules.schedule import Once, Rule, runs_per_day
from agentcron.core.storage.transaction import Transaction


def busiest_day(tx: Transaction, jobs: Sequence[Job], past_ms: Sequence[int], limit: int) -> int:
    """The most wake-ups in any 24 hours that have yet to end. Past `limit`, a rough count.

    `past_ms` are those already made. Without them, a chain of timers would have no limit.
    """
    steady, counted_ms, endless = 0, [], []
    for job in (job for job in jobs if job.status == "active"):
        if (coming_ms := _all_coming_ms(tx, job, limit)) is None:
            count = job.spec.options.quiet.runs_per_day if job.spec.options.quiet else runs_per_day
            steady += count(job.spec.schedule) * _wakeups_per_run(job)
            endless.append(job)
        else:
            counted_ms += coming_ms * _wakeups_per_run(job)
    most = steady + _most_in_a_day(counted_ms, ())
    if most > limit:
        return most
    for job in endless:
        today_ms = takewhile(lambda at_ms: at_ms <= tx.now_ms + DAY_MS, _coming_ms(tx, job))
        counted_ms += list(islice(today_ms, limit + 1)) * _wakeups_per_run(job)
    return max(most, _most_in_a_day(counted_ms, past_ms))


def recent_wakeups_ms(tx: Transaction, job: Job) -> list[int]:
    """Those of the last 24 hours, but for the runs that someone asked for."""
    if not has_run_lately(tx, job):
        return []
    runs = run_log.newest_first(tx, job, since_ms=tx.now_ms - DAY_MS)
    instants_ms = [run.scheduled_at_ms for run in runs if run.number and run.kind != "manual"]
    return instants_ms * _wakeups_per_run(job)


def has_run_lately(tx: Transaction, job: Job) -> bool:
    return job.progress.last_occurrence_ms > tx.now_ms - DAY_MS


def _wakeups_per_run(job: Job) -> int:
    return 2 if job.spec.then else 1


def _all_coming_ms(tx: Transaction, job: Job, limit: int) -> list[int] | None:
    """None if they are too many to list. "Every minute, ten times" is ten, and not 1,440."""
    schedule = job.spec.schedule
    if not (isinstance(schedule, Once) or (isinstance(schedule, Rule) and schedule.ends_at_ms)):
        return None
    coming_ms = list(islice(_coming_ms(tx, job), limit + 1))
    return coming_ms if len(coming_ms) <= limit else None


def _coming_ms(tx: Transaction, job: Job) -> Iterator[int]:
    """What is overdue counts once, as of now."""
    at_ms = job.progress.next_due_at_ms
    while at_ms is not None:
        yield (at_ms := max(at_ms, tx.now_ms))
        at_ms = job.timing.next_after(at_ms)


def _most_in_a_day(coming_ms: Sequence[int], past_ms: Sequence[int]) -> int:
    all_ms = sorted([*past_ms, *coming_ms])
    return max(
        (bisect_right(all_ms, end) - bisect_right(all_ms, end - DAY_MS) for end in coming_ms),
        default=0,
    )
