"""/metrics. Every figure comes from the store, so each API process gives the same answer."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest, is_token
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.stats.health import backlog
from agentcron.core.stats.heartbeat import last_heartbeat
from agentcron.core.stats.totals import DELAY_BOUNDS_MS, read_totals
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.operation import Answer


def metrics(engine: Engine, bearer: str | None) -> Answer:
    token = engine.policy.metrics_token
    if token is None:
        raise Refusal("not_found", "Metrics are off. Set AGENTCRON_METRICS_TOKEN to serve them.")
    if not is_token(bearer or "", digest(token)):
        raise Refusal("unauthorized", "Send 'Authorization: Bearer <AGENTCRON_METRICS_TOKEN>'.")
    registry = CollectorRegistry()
    registry.register(_StoreCollector(engine.begin(engine.clock.now_ms())))
    return Answer(200, generate_latest(registry).decode())


class _StoreCollector(Collector):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def collect(self) -> Iterator[Metric]:
        totals, heartbeat = read_totals(self._tx), last_heartbeat(self._tx)
        runs = CounterMetricFamily("agentcron_runs", "Runs that have ended.", labels=["status"])
        for status in ("succeeded", "failed", "missed", "superseded", "cancelled"):
            runs.add_metric([status], totals.runs(status))
        yield runs
        attempts = CounterMetricFamily(
            "agentcron_attempts", "Attempts that have ended.", labels=["outcome"]
        )
        for outcome in ("succeeded", "retryable", "failed", "lost"):
            attempts.add_metric([outcome], totals.attempts(outcome))
        yield attempts
        bounds = [*(str(bound_ms / SECOND_MS) for bound_ms in DELAY_BOUNDS_MS), "+Inf"]
        yield HistogramMetricFamily(
            "agentcron_first_delay_seconds",
            "From a run's instant to the sending of its first attempt.",
            buckets=list(zip(bounds, accumulate(totals.delays), strict=True)),
            sum_value=totals.delay_sum_ms / SECOND_MS,
        )
        yield GaugeMetricFamily(
            "agentcron_backlog_jobs", "Jobs with work that is due and not begun.", backlog(self._tx)
        )
        yield GaugeMetricFamily(
            "agentcron_heartbeat_timestamp_seconds",
            "When a worker last wrote the heartbeat, or 0 if none has.",
            heartbeat.at_ms / SECOND_MS if heartbeat else 0,
        )
