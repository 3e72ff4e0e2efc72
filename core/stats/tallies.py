"""Runs are counted as they are saved, so reading statistics costs little however long the log.

A tally counts the runs of one period that have the same sample. A job's tallies keep exact
delays. The service's round them up to a histogram's bins, by the minute and by the hour.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import cast

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, HOUR_MS, MINUTE_MS
from agentcron.core.jobs.causes import OUTSIDE_WINDOW, PERIODS_SKIPPED, SKIPPED_BY_POLICY
from agentcron.core.jobs.events import RunSaved
from agentcron.core.jobs.runs import Run, RunStatus, Sample
from agentcron.core.ports.store import Tally
from agentcron.core.storage.transaction import Transaction

JOB_PERIOD_MS = 6 * HOUR_MS

_SCHEDULER_WAS_LATE = (OUTSIDE_WINDOW, SKIPPED_BY_POLICY, PERIODS_SKIPPED)

_SERVICE_PARTITIONS = {MINUTE_MS: "service-minutes", HOUR_MS: "service-hours"}
_DECADE = (10, 11, 12, 13, 14, 16, 18, 20, 22, 25, 28, 30, 35, 40, 45, 50, 60, 70, 80, 90)
_BINS_MS = [*range(10), *(step * 10**power for power in range(14) for step in _DECADE)]

PeriodCount = tuple[int, Sample, int]
"""When a period starts, a sample, and how many of the period's runs have it."""


def sample_of(run: Run) -> Sample:
    missed = run.missed_count if run.final_reason in _SCHEDULER_WAS_LATE else 0
    stands_in = run.kind == "catchup" and run.status != "missed"
    merged = max(0, run.missed_count - 1) if stands_in else 0
    return Sample(
        run.status, run.first_delay_ms, run.after_host_pause, missed, run.is_retrying, merged
    )


def count_run(tx: Transaction, event: RunSaved) -> None:
    """Move the run from the tallies that it was counted in to those that describe it now."""
    job_id, run = event.job.id, event.run
    sample = sample_of(run)
    if sample == run.counted:
        return
    # However long ago it was due, a miss is news to the service's health when it is found.
    minute_ms = period_start(run.found_missed_at_ms or run.scheduled_at_ms, MINUTE_MS)
    for counted, amount in ((run.counted, -1), (sample, 1)):
        if counted is None:
            continue
        for tally in _service_tallies(minute_ms, counted, amount):
            tx.add(tally)
        # A job's open runs are read from the job, which saves a write at dispatch.
        if counted.status != "pending":
            name = _name(period_start(run.scheduled_at_ms, JOB_PERIOD_MS), counted)
            tx.add(
                Tally((_job_partition(job_id), name), amount, tx.now_ms + tx.policy.retention_ms)
            )
    run.counted = sample


def job_samples(tx: Transaction, job_id: str, from_ms: int) -> Counter[Sample]:
    """Count the job's ended runs by sample, in the periods that start at `from_ms` or later."""
    # A month has thousands of tallies and few samples, so they are added up before being parsed.
    amounts: defaultdict[str, int] = defaultdict(int)
    for name, amount in tx.tallies(_job_partition(job_id), after=f"{from_ms:015}").items():
        amounts[name.partition("/")[2]] += amount
    return Counter({_parse_sample(text): amount for text, amount in amounts.items()})


def service_samples(tx: Transaction, from_ms: int) -> Counter[Sample]:
    """Count all runs by sample, from the first whole minute at or after `from_ms`."""
    hour_ms = next_period_start(from_ms, HOUR_MS)
    minutes = _read(tx, _SERVICE_PARTITIONS[MINUTE_MS], from_ms, hour_ms)
    return _total(minutes) + _total(service_hours(tx, hour_ms))


def job_periods(tx: Transaction, job_id: str, from_ms: int) -> Iterator[PeriodCount]:
    return _read(tx, _job_partition(job_id), from_ms)


def service_hours(tx: Transaction, from_ms: int) -> Iterator[PeriodCount]:
    # What lies further ahead was counted by a clock that has been set back since.
    return _read(tx, _SERVICE_PARTITIONS[HOUR_MS], from_ms, tx.now_ms + HOUR_MS)


def period_start(instant_ms: int, period_ms: int) -> int:
    return instant_ms - instant_ms % period_ms


def next_period_start(instant_ms: int, period_ms: int) -> int:
    """When the next period starts, which may be at `instant_ms` itself."""
    return instant_ms + -instant_ms % period_ms


@lru_cache(maxsize=4096)
def _service_tallies(minute_ms: int, sample: Sample, amount: int) -> list[Tally]:
    if sample.delay_ms is not None:
        sample = replace(sample, delay_ms=_BINS_MS[bisect_left(_BINS_MS, sample.delay_ms)])
    return [
        Tally(
            (partition, _name(period_start(minute_ms, period_ms), sample)),
            amount,
            period_start(minute_ms, period_ms) + period_ms + DAY_MS,
        )
        for period_ms, partition in _SERVICE_PARTITIONS.items()
    ]


def _job_partition(job_id: str) -> str:
    return f"job-stats:{job_id}"


def _name(start_ms: int, sample: Sample) -> str:
    delay = "" if sample.delay_ms is None else sample.delay_ms
    return (
        f"{start_ms:015}/{sample.status}/{delay}/{sample.after_host_pause:d}/"
        f"{sample.missed_by_scheduler}{'/retrying' if sample.is_retrying else ''}"
        f"{f'+{sample.merged}' if sample.merged else ''}"
    )


@lru_cache(maxsize=4096)
def _parse_sample(text: str) -> Sample:
    text, _, merged = text.partition("+")
    status, delay, paused, missed, *retrying = text.split("/")
    delay_ms = int(delay) if delay else None
    return Sample(
        cast("RunStatus", status),
        delay_ms,
        paused == "1",
        int(missed),
        bool(retrying),
        int(merged or 0),
    )


def _read(
    tx: Transaction, partition: str, from_ms: int, before_ms: int | None = None
) -> Iterator[PeriodCount]:
    before = None if before_ms is None else f"{before_ms:015}"
    for name, amount in tx.tallies(partition, after=f"{from_ms:015}", before=before).items():
        start, _, sample = name.partition("/")
        yield int(start), _parse_sample(sample), amount


def _total(tallies: Iterator[PeriodCount]) -> Counter[Sample]:
    total: Counter[Sample] = Counter()
    for _, sample, amount in tallies:
        total[sample] += amount
    return total
