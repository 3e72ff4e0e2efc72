"""Rates and percentiles over a set of runs."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import Literal

from agentcron.core.base.identifiers import id_floor
from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import RUNS
from agentcron.core.jobs.runs import ON_TIME_MS, RunStatus, Sample
from agentcron.core.stats import tallies
from agentcron.core.storage.transaction import Transaction

Window = Literal["1h", "24h", "7d", "30d"]
WINDOWS_MS: dict[Window, int] = {"1h": HOUR_MS, "24h": DAY_MS, "7d": 7 * DAY_MS, "30d": 30 * DAY_MS}
DEFAULT_WINDOW: Window = "24h"


class Summary:
    def __init__(self, samples: Counter[Sample]) -> None:
        self.samples = samples
        self.by_status: Counter[RunStatus] = Counter()
        self.delays_ms: Counter[int] = Counter()
        self.late = self.late_after_pause = self.missed = self.missed_in_pause = self.retrying = 0
        self.merged = self.stand_ins = 0
        for sample, runs in samples.items():
            self.merged += runs * sample.merged
            self.stand_ins += runs * bool(sample.merged)
            self.by_status[sample.status] += runs
            self.retrying += runs * sample.is_retrying
            self.missed += runs * sample.missed_by_scheduler
            self.missed_in_pause += runs * sample.missed_by_scheduler * sample.after_host_pause
            if sample.delay_ms is not None:
                self.delays_ms[sample.delay_ms] += runs
                if sample.delay_ms > ON_TIME_MS:
                    self.late += runs
                    self.late_after_pause += runs * sample.after_host_pause
        self.runs = self.by_status.total()
        self.sent = self.delays_ms.total()

    @property
    def on_time_rate(self) -> float | None:
        return (self.sent - self.late) / self.sent if self.sent else None

    @property
    def success_rate(self) -> float | None:
        succeeded = self.by_status["succeeded"]
        judged = succeeded + self.by_status["failed"] + self.by_status["superseded"]
        return succeeded / judged if judged else None

    @property
    def delivered_rate(self) -> float | None:
        """Like `success_rate`, but a run that is being retried has not succeeded either."""
        failed = self.by_status["failed"] + self.by_status["superseded"] + self.retrying
        judged = self.by_status["succeeded"] + failed
        return self.by_status["succeeded"] / judged if judged else None

    def delay_percentile_ms(self, percent: int) -> int | None:
        """The delay at this percentile, by nearest rank, so it is one that occurred."""
        if not self.sent:
            return None
        delays_ms = sorted(self.delays_ms)
        ranks = list(accumulate(self.delays_ms[delay_ms] for delay_ms in delays_ms))
        return delays_ms[bisect_left(ranks, -(-self.sent * percent // 100))]


def summarize_jobs(tx: Transaction, jobs: list[Job], window: Window) -> Summary:
    """Summarize the jobs' runs over the window, or as much of it as runs are kept for."""
    return _summarize(tx, jobs, min(WINDOWS_MS[window], tx.policy.retention_ms))


def summarize_kept(tx: Transaction, jobs: list[Job]) -> Summary:
    return _summarize(tx, jobs, tx.policy.retention_ms)


def _summarize(tx: Transaction, jobs: list[Job], span_ms: int) -> Summary:
    """Summarize the runs of the last `span_ms`.

    Exact: whole periods come from tallies, and the part before them from the log.
    """
    from_ms = tx.now_ms - span_ms
    whole_from_ms = tallies.next_period_start(from_ms, tallies.JOB_PERIOD_MS)
    after, before = id_floor("run", from_ms), id_floor("run", whole_from_ms)
    samples: Counter[Sample] = Counter()
    for job in jobs:
        samples.update(tallies.job_samples(tx, job.id, whole_from_ms))
        runs = [*tx.scan(RUNS, job.id, after=after, before=before), *job.progress.runs]
        samples.update(tallies.sample_of(run) for run in runs if run.scheduled_at_ms >= from_ms)
    return Summary(samples)


def summarize_service(tx: Transaction, window: Literal["1h", "24h"]) -> Summary:
    return Summary(tallies.service_samples(tx, tx.now_ms - WINDOWS_MS[window]))
