"""Times the first `agentcron serve` on a large store in format 1.

    python -m tests.release.time_upgrade sqlite|redis|postgres [JOBS]

The store holds copies of a job in the fixture, each with its index entries and ten logged runs.
"""

import json
import sys
import time
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.storage.urls import open_store
from agentcron.core.maintenance.batches import batches
from agentcron.core.ports.store import Change, Record
from tests.release.stage import FIXTURES, fill_from_export
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import Service
from tests.support.world import KEY

RUNS_PER_JOB = 10
FOLDER = FIXTURES / "format-1"


def copies(store, job_id, count):
    rows = [row for row in store.dump() if isinstance(row, Record) and job_id in "".join(row.key)]
    runs = [row for row in rows if row.key[0].startswith("runs:")]
    others = [row for row in rows if row not in runs]
    run = next(row for row in runs if "response_excerpt" in row.body)
    runs = [run._replace(key=(run.key[0], f"{run.key[1]}{n}")) for n in range(RUNS_PER_JOB)]
    for number in range(count):
        copy_id = f"{job_id[:-8]}{number:08}"
        for row in (*others, *runs):
            key = tuple(part.replace(job_id, copy_id) for part in row.key)
            yield row._replace(key=key, body=row.body.replace(job_id, copy_id))


def main(kind, count=10_000):
    known = json.loads((FOLDER / "known.json").read_text())
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        url = f"sqlite:///{scratch}/store.db"
        if server := {"redis": RedisServer, "postgres": PostgresServer}.get(kind):
            url = stack.enter_context(server(scratch)).fresh_url()
        with closing(fill_from_export(open_store(url), FOLDER / "export.jsonl")) as store:
            for batch in batches(
                copies(store, known["jobs"]["every field"]["id"], int(count)), 999
            ):
                store.commit([Change(put=batch)])
        offset_ms = known["now_ms"] - SystemClock().now_ms()
        options = {"settings": {"SECRET_KEY": KEY}, "clock_offset_ms": offset_ms, "stall_sec": 5}
        serve = stack.enter_context(Service("serve", url, scratch, **options))
        peak_bytes = 0
        while not serve.events("worker started"):
            assert serve.process.poll() is None, serve.log
            peak_bytes = max(peak_bytes, serve.process.memory_info().rss)
            time.sleep(0.2)
        print(serve.log, f"Peak memory: {peak_bytes / 2**20:.0f} MiB", sep="")


if __name__ == "__main__":
    main(*sys.argv[1:])
