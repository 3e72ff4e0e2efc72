"""How punctual runs were, period by period. It reads only tallies."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Sample
from agentcron.core.stats.summary import Summary
from agentcron.core.stats.tallies import (
    JOB_PERIOD_MS,
    PeriodCount,
    job_periods,
    period_start,
    sample_of,
    service_hours,
)
from agentcron.core.storage.transaction import Transaction

SERVICE_SPAN_MS = DAY_MS
JOBS_SPAN_MS = 7 * DAY_MS
MOST_JOBS_CHARTED = 200
MOST_TALLIES_READ = 10_000


class Punctuality(NamedTuple):
    period_ms: int
    periods: dict[int, Summary]
    """By when each starts, oldest first. The last is still going on."""
    total: Summary
    jobs_charted: int | None = None
    """Set if there were too many jobs, and these are the ones that ran last."""

    def since(self, from_ms: int) -> Summary:
        """The periods that end after `from_ms`, together."""
        recent = (it for at_ms, it in self.periods.items() if at_ms + self.period_ms > from_ms)
        return Summary(sum((summary.samples for summary in recent), Counter[Sample]()))


def of_service(tx: Transaction) -> Punctuality:
    starts_ms = _starts_ms(tx, SERVICE_SPAN_MS, HOUR_MS)
    return _gather(starts_ms, service_hours(tx, starts_ms[0]))


def of_jobs(tx: Transaction, jobs: Iterable[Job]) -> Punctuality:
    """The punctuality of these jobs' runs that have ended or are being retried."""
    starts_ms = _starts_ms(tx, JOBS_SPAN_MS, JOB_PERIOD_MS)
    used = sorted(
        (job for job in jobs if job.progress.has_had_runs),
        key=lambda j: -j.progress.last_occurrence_ms,
    )
    tallies: list[PeriodCount] = []
    for charted, job in enumerate(used):
        if charted == MOST_JOBS_CHARTED or len(tallies) >= MOST_TALLIES_READ:
            return _gather(starts_ms, tallies)._replace(jobs_charted=charted)
        tallies += job_periods(tx, job.id, starts_ms[0])
        for run in job.progress.runs:
            if run.is_retrying:
                tallies.append(
                    (period_start(run.scheduled_at_ms, JOB_PERIOD_MS), sample_of(run), 1)
                )
    return _gather(starts_ms, tallies)


def _starts_ms(tx: Transaction, span_ms: int, period_ms: int) -> range:
    end_ms = period_start(tx.now_ms, period_ms) + period_ms
    return range(end_ms - span_ms, end_ms, period_ms)


def _gather(starts_ms: range, tallies: Iterable[PeriodCount]) -> Punctuality:
    periods = {start_ms: Counter[Sample]() for start_ms in starts_ms}
    total = Counter[Sample]()
    for start_ms, sample, amount in tallies:
        if start_ms in periods:
            periods[start_ms][sample] += amount
            total[sample] += amount
    summaries = {start_ms: Summary(samples) for start_ms, samples in periods.items()}
    return Punctuality(starts_ms.step, summaries, Summary(total))
