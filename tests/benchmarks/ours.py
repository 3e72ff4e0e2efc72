"""Real agentcron processes meet the instant."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.stats.tallies import service_samples
from tests.benchmarks.load import INSTANT_MS, Delays
from tests.benchmarks.seeding import opened
from tests.support.service import Service, eventually

READY_AHEAD_MS = 5000
POLL_SEC = 0.1
GIVE_UP_AFTER_QUIET_SEC = 60


@dataclass
class WorkerRun(Delays):
    peak_mb: float
    """The resident memory of the workers, until the last outcome was recorded."""


def real_ms():
    return time.time_ns() // 1_000_000


def wait_for(count, goal):
    """Until `count()` reaches the goal, or stops growing."""
    seen, grew_at = 0, time.monotonic()
    while seen < goal and time.monotonic() - grew_at < GIVE_UP_AFTER_QUIET_SEC:
        time.sleep(POLL_SEC)
        if (latest := count()) > seen:
            seen, grew_at = latest, time.monotonic()
    return seen


def start_up_ms(bench, store_url, transport):
    """From launching a worker until it has opened the store and begins to work."""
    launched_ms = real_ms()
    settings = bench.settings(transport)
    offset_ms = INSTANT_MS - MINUTE_MS - launched_ms
    with Service(
        "worker", store_url, bench.directory, settings=settings, clock_offset_ms=offset_ms
    ) as worker:
        wait_until_started(worker)
        return real_ms() - launched_ms


def wait_until_started(service):
    def has_started():
        assert service.process.poll() is None, service.log
        return "worker started" in service.log

    eventually(has_started)


def run_workers(bench, store_url, load, receiver, transport, *, workers=1, beside=None, hung=()):
    """`load` is what must arrive, and `hung` what the receiver also gets and never answers.

    `beside(clock_offset_ms)` is a context to hold meanwhile.
    """
    tail = receiver.tail()
    with opened(store_url) as engine:
        earlier = _succeeded(engine)
    offset_ms = INSTANT_MS - READY_AHEAD_MS - workers * bench.usual_start_up_ms - real_ms()
    options = {"settings": bench.settings(transport), "clock_offset_ms": offset_ms}
    resident_mb = []

    def watching_memory(count):
        resident_mb.append(sum(one.process.memory_info().rss for one in services) / 1e6)
        return count

    with ExitStack() as stack:
        services = [
            stack.enter_context(Service("worker", store_url, bench.directory, **options))
            for _ in range(workers)
        ]
        if beside:
            stack.enter_context(beside(offset_ms))
        for service in services:
            wait_until_started(service)
        wait_for(lambda: watching_memory(tail.count()), len(load))
        # A run that is not recorded would be sent again, after we had stopped looking.
        with opened(store_url) as engine:
            recorded = wait_for(lambda: watching_memory(_succeeded(engine) - earlier), len(load))
    unanswered = {due.path for due in hung}
    arrivals = [arrival for arrival in tail.arrivals() if arrival.path not in unanswered]
    delays = Delays.of(load, arrivals, offset_ms)
    assert recorded == len(load), f"{recorded} of {len(load)} runs were recorded as succeeded"
    return WorkerRun(delays.all_ms, max(resident_mb))


def _succeeded(engine):
    samples = service_samples(engine.begin(INSTANT_MS), INSTANT_MS)
    return sum(count for sample, count in samples.items() if sample.status == "succeeded")
