"""Thousands of cron jobs fall due at one instant."""

from tests.benchmarks.bare import run_curl_loop
from tests.benchmarks.figures import Figure, at_least_times, at_most_times, under
from tests.benchmarks.load import burst_of
from tests.benchmarks.ours import run_workers
from tests.benchmarks.receivers import NGINX_HOSTS
from tests.benchmarks.seeding import seed
from tests.support.servers import PostgresServer, RedisServer

TIMES_SOONER_THAN_PEER = {"curl": 12, "urllib3": 2.5}
TIMES_SOONER_OVER_MANY_HOSTS = {"curl": 6}
HUGE_BURST_SIZE = 100_000


def burst(bench):
    load = bench.burst
    yield from _beside_the_peer(bench, load, TIMES_SOONER_THAN_PEER)
    limit = bench.median(lambda: run_curl_loop(load, bench.nginx))
    yield Figure("libcurl alone, the limit: last arrival", str(limit))
    for transport in bench.transports:
        yield Figure(f"bare {transport}, no store: last arrival", str(bench.bare(load, transport)))


def redis(bench):
    with RedisServer(bench.new_directory()) as server:
        yield from _against_sqlite(bench, server)


def postgres(bench):
    with PostgresServer(bench.new_directory()) as server:
        yield from _against_sqlite(bench, server)


def tls(bench):
    urls = [f"https://127.0.0.1:{bench.nginx.tls_port}/ok"]
    yield from _beside_the_peer(bench, burst_of(len(bench.burst), urls), {})


def many_hosts(bench):
    load = burst_of(len(bench.burst), bench.nginx.urls(NGINX_HOSTS))
    yield from _beside_the_peer(bench, load, TIMES_SOONER_OVER_MANY_HOSTS)


def huge_burst(bench):
    load = burst_of(bench.scaled(HUGE_BURST_SIZE), bench.nginx.urls())
    transport = bench.transports[0]
    race = bench.race(load, (transport,))
    ours, ratio = race.ours(transport), race.times_the_peers_rate(transport)
    yield Figure(f"APScheduler: last of {len(bench.burst):,}", str(race.peer))
    for figure in (
        Figure(f"last of {len(load):,}, none missed", f"{ours}, {ours.per_sec:,.0f} a second"),
        at_least_times(f"rate against the peer's at {len(bench.burst):,}", ratio, 4),
        under("worker's peak memory", ours.peak_mb, 500, "MB"),
    ):
        yield figure.judged_for(transport)


def _beside_the_peer(bench, load, targets):
    race = bench.race(load)
    yield Figure(f"APScheduler: last of {len(load):,}", str(race.peer))
    for transport in bench.transports:
        yield Figure(f"{transport}: last of {len(load):,}", str(race.ours(transport)))
        measure, ratio = f"{transport}: sooner than the peer", race.times_the_peers_rate(transport)
        sooner = at_least_times(measure, ratio, targets.get(transport, 0))
        yield sooner if transport in targets else Figure(sooner.measure, sooner.result)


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
