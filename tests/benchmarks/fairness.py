"""Bursts in which receivers are dead or slow."""

from functools import partial

from tests.benchmarks.figures import Figure, at_most_times, under
from tests.benchmarks.load import Due, burst_of
from tests.benchmarks.ours import run_workers
from tests.benchmarks.receivers import SCRIPTED_HOSTS

HEALTHY_JOBS, DEAD_JOBS, DEAD_HOSTS = 1000, 5000, 20
HUNG_JOBS = 70


def dead_hosts(bench):
    healthy = burst_of(bench.scaled(HEALTHY_JOBS), bench.nginx.urls())
    dead = burst_of(bench.scaled(DEAD_JOBS), bench.scripted.urls(DEAD_HOSTS, "dead"))

    def run(load, transport):
        unanswered = bench.scripted.tail()
        ours = run_workers(bench, bench.sqlite_with(load), healthy, bench.nginx, transport)
        assert load == healthy or unanswered.arrivals(), "nothing was sent to the dead hosts"
        return ours

    for transport in bench.transports:
        alone = bench.median(partial(run, healthy, transport))
        # The dead are stored first, so that no order of creation favours the healthy.
        mixed = bench.median(partial(run, dead + healthy, transport))
        yield Figure(f"{transport}: last of {len(healthy):,} healthy, alone", str(alone))
        yield Figure(f"{transport}: with {len(dead):,} to {DEAD_HOSTS} dead hosts", str(mixed))
        ratio = mixed.last_ms / alone.last_ms
        yield at_most_times("against alone", ratio, 1.5).judged_for(transport)


def hung_neighbours(bench):
    hung = burst_of(HUNG_JOBS, bench.scripted.urls(1, "dead"))
    # A millisecond later, so that it is last in line.
    healthy = (Due(bench.scripted.urls(1)[0], after_ms=1),)
    for transport in bench.transports:
        run = partial(_beside_hung, bench, hung, healthy, transport)
        measure = f"a healthy job beside {HUNG_JOBS} that hang on its host"
        yield under(measure, bench.median(run).last_ms, 1000, "ms").judged_for(transport)


def _beside_hung(bench, hung, healthy, transport):
    store_url = bench.sqlite_with(hung + healthy)
    return run_workers(bench, store_url, healthy, bench.scripted, transport, hung=hung)


def slow_hosts(bench):
    count = bench.scaled(SCRIPTED_HOSTS)
    load = burst_of(count, bench.scripted.urls(count, "slow"))
    for transport in bench.transports:
        ours = run_workers(bench, bench.sqlite_with(load), load, bench.scripted, transport)
        measure = f"last arrival at {count:,} hosts that each take 2 s"
        yield under(measure, ours.last_ms, 1000, "ms").judged_for(transport)
