"""The same burst with more workers, and what each run costs the store that they share.

Workers can be added, so the part of the store that cannot sets the limit: Redis's one thread,
SQLite's write lock, and PostgreSQL's cores.
"""

import fcntl
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from agentcron.core.delivery.deadlines import LOOKAHEAD_MS
from tests.benchmarks.figures import Figure
from tests.benchmarks.load import INSTANT_MS
from tests.benchmarks.ours import real_ms, run_workers
from tests.benchmarks.seeding import seed
from tests.support.servers import PostgresServer, RedisServer

WORKERS = (1, 2, 4)
SAMPLE_EVERY_SEC = 0.002


def scaling(bench):
    for workers in WORKERS:
        url = bench.sqlite_with(bench.burst)
        with _timing_lock(url.removeprefix("sqlite:///") + "-lock") as held_sec:
            yield from _burst(bench, "SQLite", url, workers, held_sec, "in the write lock")
    for name, server_class in (("Redis", RedisServer), ("PostgreSQL", PostgresServer)):
        for workers in WORKERS:
            with server_class(bench.new_directory()) as server:
                url = seed(server.fresh_url(), bench.burst)
                cpu_sec = partial(_cpu_sec, psutil.Process(server._process.pid))
                yield from _burst(bench, name, url, workers, cpu_sec, "of CPU")


def _burst(bench, store, url, workers, spent_sec, resource):
    """`spent_sec()` is how much of the store's `resource` has been used so far."""
    readings = []

    @contextmanager
    def metering(clock_offset_ms):
        """From the first claim until the last run is recorded."""

        def read():
            readings.append((real_ms() + clock_offset_ms - INSTANT_MS, spent_sec()))

        until_claims_ms = INSTANT_MS - LOOKAHEAD_MS - clock_offset_ms - real_ms()
        first = threading.Timer(until_claims_ms / 1000, read)
        first.start()
        yield
        first.join()
        read()

    load = bench.burst
    sent = run_workers(
        bench, url, load, bench.nginx, bench.transports[0], workers=workers, beside=metering
    )
    (_, before_sec), (recorded_ms, after_sec) = readings
    run_sec = (after_sec - before_sec) / len(load)
    name = f"{store}, {workers} worker{'s' * (workers > 1)}"
    yield Figure(
        f"{name}: runs a second",
        f"{sent.per_sec:,.0f} sent, {len(load) / recorded_ms * 1000:,.0f} sent and recorded",
    )
    yield Figure(f"{name}: the store's cost for each run", f"{run_sec * 1e6:,.0f} µs {resource}")


def _cpu_sec(server):
    """Of a process and its children, those that have ended included."""
    total_sec = 0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total_sec += times.user + times.system + times.children_user + times.children_system
    return total_sec


@contextmanager
def _timing_lock(path):
    """Gives a function that says how long others have held the file's lock, found by sampling."""
    held_sec, is_over = 0, threading.Event()

    def sample(lock):
        nonlocal held_sec
        last_sec = time.monotonic()
        while not is_over.wait(SAMPLE_EVERY_SEC):
            now_sec = time.monotonic()
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                fcntl.flock(lock, fcntl.LOCK_UN)
            except BlockingIOError:
                held_sec += now_sec - last_sec
            last_sec = now_sec

    with Path(path).open() as lock:
        sampler = threading.Thread(target=sample, args=[lock])
        sampler.start()
        try:
            yield lambda: held_sec
        finally:
            is_over.set()
            sampler.join()
