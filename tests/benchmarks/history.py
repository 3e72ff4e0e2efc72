"""What a long history costs: to read, and to keep."""

import sqlite3
import statistics
from contextlib import closing
from functools import partial
from random import Random

from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job_repository import find_job, save_job
from agentcron.core.policy import Policy
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.benchmarks.api_client import TimedClient
from tests.benchmarks.bench import sqlite_url
from tests.benchmarks.figures import Figure, at_most_times
from tests.benchmarks.load import INSTANT_MS
from tests.benchmarks.ours import real_ms
from tests.benchmarks.seeding import BATCH_SIZE, add_job, cron, opened
from tests.support.service import Service

READS, READ_LIMIT_MS = 20, 50
FAILING_SHARE = 0.01
RETAINED_JOBS = 20
CHECKED_DAYS = (15, 30, 45, 90)


def history(bench):
    store_url, run_count = bench.sqlite_with(()), bench.scaled(Policy().retention_ms // MINUTE_MS)
    job, token = _job_with_history(store_url, *bench.nginx.urls(), run_count)
    options = {
        "settings": bench.settings(bench.transports[0]),
        "clock_offset_ms": INSTANT_MS - real_ms(),
    }
    with Service("serve", store_url, bench.directory, **options) as service:
        service.wait_until_ready()
        for name, path in {
            "`/status`": "/status",
            "a job's stats": f"/v1/jobs/{job.id}/stats?window=30d",
            "a page of runs": f"/v1/jobs/{job.id}/runs",
        }.items():
            with closing(TimedClient(service.address, token)) as client:
                for _ in range(READS):
                    assert client.call("GET", path), client.errors
            slowest_ms, median_ms = max(client.durations_ms), statistics.median(client.durations_ms)
            yield Figure(
                f"{name} after {run_count:,} minutely runs, slowest of {READS}",
                f"{slowest_ms:.1f} ms (median {median_ms:.1f} ms)",
                f"under {READ_LIMIT_MS} ms",
                slowest_ms < READ_LIMIT_MS,
            )


def retention(bench):
    directory, sizes_kb = bench.new_directory(), []
    with opened(sqlite_url(directory), INSTANT_MS) as engine:
        for _ in range(RETAINED_JOBS):
            engine.transact(partial(add_job, url="http://127.0.0.1/", schedule=cron("0 */6 * * *")))
        worker = Worker(engine, Outlets(RecordingTransport()))
        for day in CHECKED_DAYS:
            worker.run_until(INSTANT_MS + day * DAY_MS)
            sizes_kb.append(_size_bytes(directory / "bench.db") // 1000)
    yield Figure(
        f"SQLite file on days {', '.join(map(str, CHECKED_DAYS))}",
        ", ".join(f"{size_kb:,} kB" for size_kb in sizes_kb),
    )
    measure = f"day {CHECKED_DAYS[-1]} against day {CHECKED_DAYS[-2]}"
    yield at_most_times(measure, sizes_kb[-1] / sizes_kb[-2], 1.05)


def _job_with_history(store_url, url, run_count):
    random = Random(1)
    with opened(store_url, INSTANT_MS - run_count * MINUTE_MS) as engine:
        job, token = engine.transact(partial(add_job, url=url, schedule=cron("* * * * *")))
        for done in range(0, run_count, BATCH_SIZE):
            engine.clock.advance(min(BATCH_SIZE, run_count - done) * MINUTE_MS)
            engine.transact(partial(_log_due_runs, job.id, random))
        while engine.store.sweep(now_ms=engine.clock.now_ms(), limit=10_000):
            pass
    return job, token


def _log_due_runs(job_id, random, tx):
    """Delays have a median of 20 ms, and one in a hundred is over half a second."""
    job = find_job(tx, job_id)
    while (at_ms := job.progress.next_run_at_ms) <= tx.now_ms:
        run = start_run(tx, job, None, at_ms, "scheduled")
        [attempt] = run.attempts
        attempt.sent_at_ms = at_ms + round(random.lognormvariate(3, 1.4))
        attempt.duration_ms = round(random.lognormvariate(4.5, 0.7))
        has_failed = random.random() < FAILING_SHARE
        attempt.outcome, attempt.status_code = ("failed", 400) if has_failed else ("succeeded", 200)
        lifecycle.end_run(tx, job, run, attempt.outcome, None)
        lifecycle.advance(tx, job, at_ms)
    save_job(tx, job)


def _size_bytes(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return database.execute(query).fetchone()[0]
