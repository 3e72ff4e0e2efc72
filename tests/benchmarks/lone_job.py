"""A job with nothing else due: beside the peer, and among a million that are stored."""

import sqlite3
import statistics
from contextlib import closing
from functools import partial

from agentcron.core.jobs.job_repository import JOBS
from tests.benchmarks.bench import sqlite_url
from tests.benchmarks.figures import Figure, at_most_times, p99, under
from tests.benchmarks.load import Due
from tests.benchmarks.ours import run_workers, start_up_ms
from tests.benchmarks.peer import run_peer
from tests.benchmarks.receivers import NGINX_HOSTS
from tests.benchmarks.seeding import add_job, cron, opened, seed

# Long enough for the worker to go idle, and out of step with its own rhythm.
SPACING_MS = 137
FEW, MANY = 1000, 1_000_000
START_UPS = 3

# Each copy has an id of its own, and is otherwise the job that the core wrote.
COPY_JOBS = """
    WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :copies)
    INSERT INTO records (partition, sort_key, version, wake_at_ms, lane, expires_at_ms, body)
    SELECT partition, printf('%.20s%010d', sort_key, n), version, wake_at_ms, lane, expires_at_ms,
        replace(body, sort_key, printf('%.20s%010d', sort_key, n))
    FROM originals CROSS JOIN copies
"""


def lone_job(bench):
    load = _one_at_a_time(bench, 100)
    peer = run_peer(bench, load, bench.scripted)
    yield Figure(
        f"APScheduler: median of {len(load)}",
        f"{peer.median_ms:.2f} ms (99th percentile {p99(peer.all_ms):.1f} ms)",
    )
    for transport in bench.transports:
        ours = run_workers(bench, bench.sqlite_with(load), load, bench.scripted, transport)
        is_no_later = ours.median_ms <= peer.median_ms
        for figure in (
            Figure("median", f"{ours.median_ms:.2f} ms", "no later than the peer's", is_no_later),
            under("99th percentile", p99(ours.all_ms), 20, "ms"),
        ):
            yield figure.judged_for(transport)


def million_stored(bench):
    sizes = bench.scaled(FEW), bench.scaled(MANY)
    store_urls = [_store_of_daily_jobs(bench, sizes[0], size) for size in sizes]
    for transport in bench.transports:
        few, many = (_costs(bench, store_url, transport) for store_url in store_urls)
        for (cost, unit), with_few in few.items():
            with_many = many[cost, unit]
            figure = at_most_times(
                f"{cost}, with {sizes[1]:,} against {sizes[0]:,}", with_many / with_few, 1.5
            )
            result = f"{figure.result} ({with_many:.1f} {unit}, {with_few:.1f} {unit})"
            yield figure._replace(result=result).judged_for(transport)


def _one_at_a_time(bench, count):
    [url] = bench.scripted.urls()
    return tuple(Due(f"{url}/{n}", (n + 1) * SPACING_MS) for n in range(bench.scaled(count)))


def _costs(bench, store_url, transport):
    start_ups_ms = [start_up_ms(bench, store_url, transport) for _ in range(START_UPS)]
    load = _one_at_a_time(bench, 30)
    ours = run_workers(bench, seed(store_url, load), load, bench.scripted, transport)
    return {
        ("a lone job's median delay", "ms"): ours.median_ms,
        ("worker's memory", "MB"): ours.peak_mb,
        ("start-up", "ms"): statistics.median(start_ups_ms),
    }


def _store_of_daily_jobs(bench, originals, size):
    directory = bench.new_directory()
    with opened(sqlite_url(directory)) as engine:
        engine.transact(partial(_add_daily_jobs, bench.scripted.urls(NGINX_HOSTS), originals))
    if copies := size // originals - 1:
        with closing(sqlite3.connect(directory / "bench.db", isolation_level=None)) as database:
            database.execute(
                "CREATE TEMP TABLE originals AS SELECT * FROM records WHERE partition = ?",
                [JOBS.partition("")],
            )
            # With no journal, the gigabyte is written only once.
            database.execute("PRAGMA journal_mode=OFF")
            database.execute(COPY_JOBS, {"copies": copies})
            database.execute("PRAGMA journal_mode=WAL")
    return sqlite_url(directory)


def _add_daily_jobs(urls, count, tx):
    """Spread over the day, but for the hours on either side of the instant."""
    for n in range(count):
        add_job(tx, urls[n % len(urls)], cron(f"{n % 60} {1 + n % 22} * * *"))
