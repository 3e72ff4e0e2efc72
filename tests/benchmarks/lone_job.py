"""From a job's instant to its arrival at a receiver in another process, with nothing else due."""

import statistics
import time

from agentcron.core.instants import format_instant
from tests.support.receiver import Receiver
from tests.support.service import Service

JOBS = 100
LEAD_MS = 10_000
# Long enough for the worker to go idle, and out of step with its own rhythm.
SPACING_MS = 317


def lone_job(directory):
    settings = {"CREATES_PER_MINUTE": "0", "PENDING_PER_HOST": "0"}
    with (
        Receiver() as receiver,
        Service(
            "serve", f"sqlite:///{directory}/bench.db", directory, settings=settings
        ) as service,
    ):
        service.wait_until_ready()
        first_ms = time.time_ns() // 1_000_000 + LEAD_MS
        instants = (format_instant(first_ms + n * SPACING_MS) for n in range(JOBS))
        for created in [service.create(receiver.url, {"run_at": at}) for at in instants]:
            service.claim(created)
        # Looking at arrivals while others are due would delay the receiver's own threads.
        time.sleep(max(0, (first_ms + JOBS * SPACING_MS) / 1000 - time.time()))
        triggers = [receiver.next_trigger() for _ in range(JOBS)]

    assert len({trigger.body["job_id"] for trigger in triggers}) == JOBS
    delays_ms = [trigger.delay_ms for trigger in triggers]
    p99_ms = statistics.quantiles(delays_ms, n=100, method="inclusive")[98]
    yield f"median delay of {JOBS}", f"{statistics.median(delays_ms):.1f} ms", "at most 10 ms"
    yield "99th percentile", f"{p99_ms:.1f} ms", "under 20 ms"
    yield "earliest", f"{min(delays_ms):.1f} ms", "never negative"
