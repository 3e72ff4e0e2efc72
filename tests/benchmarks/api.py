"""The REST API, under load and during a burst."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from tests.benchmarks.api_client import TimedClient
from tests.benchmarks.figures import Figure, p99, under
from tests.benchmarks.load import INSTANT_MS
from tests.benchmarks.ours import real_ms, run_workers
from tests.benchmarks.seeding import add_job, cron, opened
from tests.support.service import Service, eventually

REGISTRATIONS, REGISTERING_CLIENTS = 10_000, 8
BURST_CLIENTS, PAUSE_SEC = 4, 0.02
NOT_DUE = "0 12 * * *"


def registration(bench):
    share = bench.scaled(REGISTRATIONS) // REGISTERING_CLIENTS
    for transport in bench.transports:
        # The limits on strangers exist to prevent exactly this.
        settings = bench.settings(transport) | {"CREATES_PER_MINUTE": "0", "PENDING_PER_HOST": "0"}
        options = {"settings": settings, "clock_offset_ms": INSTANT_MS - real_ms()}
        with (
            Service("serve", bench.sqlite_with(()), bench.directory, **options) as service,
            ThreadPoolExecutor(REGISTERING_CLIENTS) as clients,
        ):
            work = partial(_register, service.wait_until_ready().address, *bench.scripted.urls())
            started = time.perf_counter()
            secrets = set().union(*clients.map(work, [share] * REGISTERING_CLIENTS))
            elapsed_sec = time.perf_counter() - started
        assert len(secrets) == share * REGISTERING_CLIENTS
        measure = (
            f"{len(secrets):,} created, verified and claimed by {REGISTERING_CLIENTS} clients, "
            "rate limits off"
        )
        yield under(measure, elapsed_sec, 120, "s").judged_for(transport)


def api_in_burst(bench):
    for transport in bench.transports:
        store_url, clients = bench.sqlite_with(bench.burst), []
        beside = partial(_using_the_api, bench, store_url, transport, clients)
        ours = run_workers(bench, store_url, bench.burst, bench.nginx, transport, beside=beside)
        durations_ms = [each for client in clients for each in client.durations_ms]
        errors = sum(len(client.errors) for client in clients)
        for figure in (
            Figure(f"last of {len(bench.burst):,}", str(ours)),
            Figure(f"errors in {len(durations_ms):,} requests", str(errors), "none", not errors),
            under("99th percentile", p99(durations_ms), 500, "ms"),
        ):
            yield figure.judged_for(transport)


def _register(address, webhook_url, count):
    def claim(created):
        path = f"/v1/jobs/{created['job_id']}/verification"
        answer = client.call("GET", path, token=created["setup_token"])
        assert not client.errors, client.errors
        return answer.get("hmac_secret")

    body = {"webhook_url": webhook_url, "schedule": {"cron": NOT_DUE}}
    with closing(TimedClient(address)) as client:
        jobs = [client.call("POST", "/v1/jobs", body) for _ in range(count)]
        assert not client.errors, client.errors
        return [eventually(partial(claim, created)) for created in jobs]


@contextmanager
def _using_the_api(bench, store_url, transport, clients, clock_offset_ms):
    """From the instant until the block ends, each client reads and edits a job of its own."""
    has_ended = threading.Event()

    def use(job, token):
        has_ended.wait((INSTANT_MS - clock_offset_ms - real_ms()) / 1000)
        with closing(TimedClient(address, token)) as client:
            clients.append(client)
            while not (client.durations_ms and has_ended.is_set()):
                for request in (
                    ("PATCH", f"/v1/jobs/{job.id}", {"max_runs": 1 + len(client.durations_ms)}),
                    ("GET", f"/v1/jobs/{job.id}"),
                    ("GET", "/status"),
                ):
                    client.call(*request)
                    time.sleep(PAUSE_SEC)

    with opened(store_url) as engine:
        add = partial(add_job, url=bench.nginx.urls()[0], schedule=cron(NOT_DUE))
        jobs = [engine.transact(add) for _ in range(BURST_CLIENTS)]
    options = {"settings": bench.settings(transport), "clock_offset_ms": clock_offset_ms}
    with (
        Service("api", store_url, bench.directory, **options) as api,
        ThreadPoolExecutor(BURST_CLIENTS) as threads,
    ):
        address = api.address
        users = [threads.submit(use, *job) for job in jobs]
        try:
            yield
        finally:
            has_ended.set()
        for user in users:
            user.result()
