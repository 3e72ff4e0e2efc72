"""Thousands of cron jobs fall due at one instant."""

from tests.benchmarks.bare import run_curl_loop
from tests.benchmarks.figures import Figure, at_least_times, at_most_times, under
from tests.benchmarks.load import burst_of
from tests.benchmarks.ours import run_workers
from tests.benchmarks.peer import run_peer
from tests.benchmarks.receivers import NGINX_HOSTS
from tests.benchmarks.seeding import seed
from tests.support.servers import PostgresServer, RedisServer

TIMES_SOONER_THAN_PEER = {"curl": 8, "urllib3": 2}
HUGE_BURST_SIZE = 100_000


def burst(bench):
    load = bench.burst
    yield from _beside_the_peer(bench, load)
    limit = bench.median(lambda: run_curl_loop(load, bench.nginx))
    yield Figure("libcurl alone, the limit: last arrival", str(limit))
    for transport in bench.transports:
        ours, bare = bench.ours(load, transport), bench.bare(load, transport)
        yield Figure(f"bare {transport}, no store: last arrival", str(bare))
        yield at_least_times(
            f"{transport}: sooner than the peer",
            bench.peer(load).last_ms / ours.last_ms,
            TIMES_SOONER_THAN_PEER[transport],
        )
        overhead = at_most_times(f"{transport}: against bare", ours.last_ms / bare.last_ms, 1.3)
        yield overhead if transport == "urllib3" else Figure(overhead.measure, overhead.result)


def redis(bench):
    with RedisServer(bench.new_directory()) as server:
        yield from _against_sqlite(bench, server)


def postgres(bench):
    with PostgresServer(bench.new_directory()) as server:
        yield from _against_sqlite(bench, server)


def tls(bench):
    urls = [f"https://127.0.0.1:{bench.nginx.tls_port}/ok"]
    yield from _beside_the_peer(bench, burst_of(len(bench.burst), urls))


def many_hosts(bench):
    yield from _beside_the_peer(bench, burst_of(len(bench.burst), bench.nginx.urls(NGINX_HOSTS)))


def two_workers(bench):
    load = bench.burst
    for transport in bench.transports:
        two = run_workers(bench, bench.sqlite_with(load), load, bench.nginx, transport, workers=2)
        gain = _on_sqlite_now(bench, transport).last_ms / two.last_ms
        yield Figure(f"{transport}: last of {len(load):,}", str(two))
        yield Figure(f"{transport}: sooner than one worker", f"{gain:.2f} times")


def huge_burst(bench):
    load = burst_of(bench.scaled(HUGE_BURST_SIZE), bench.nginx.urls())
    peer = run_peer(bench, bench.burst, bench.nginx)
    yield Figure(f"APScheduler: last of {len(bench.burst):,}", str(peer))
    for transport in bench.transports:
        ours = bench.ours(load, transport)
        for figure in (
            Figure(f"last of {len(load):,}, none missed", f"{ours}, {ours.per_sec:,.0f} a second"),
            at_least_times(
                f"rate against the peer's at {len(bench.burst):,}", ours.per_sec / peer.per_sec, 4
            ),
            under("worker's peak memory", ours.peak_mb, 500, "MB"),
        ):
            yield figure.judged_for(transport)


def _beside_the_peer(bench, load):
    for transport in bench.transports:
        yield Figure(f"{transport}: last of {len(load):,}", str(bench.ours(load, transport)))
    yield Figure(f"APScheduler: last of {len(load):,}", str(bench.peer(load)))


def _on_sqlite_now(bench, transport):
    """Measured again, since a shared machine's speed drifts from row to row."""
    return run_workers(bench, bench.sqlite_with(bench.burst), bench.burst, bench.nginx, transport)


def _against_sqlite(bench, server):
    load = bench.burst
    for transport in bench.transports:
        ours = run_workers(bench, seed(server.fresh_url(), load), load, bench.nginx, transport)
        ratio = ours.last_ms / _on_sqlite_now(bench, transport).last_ms
        yield Figure(f"{transport}: last of {len(load):,}", str(ours))
        yield at_most_times("against SQLite", ratio, 1.5).judged_for(transport)
