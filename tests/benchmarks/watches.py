"""What watching saves, and what it costs a job that has nothing to do with it."""

import json
from collections import Counter
from random import Random

from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import Spec
from agentcron.core.management.keyed import ensure_job
from agentcron.core.ports.transport import Reply
from agentcron.core.schedules.schedule import Once
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.benchmarks.figures import Figure, under
from tests.benchmarks.load import INSTANT_MS, Due
from tests.benchmarks.ours import run_workers
from tests.benchmarks.seeding import cron, opened
from tests.entrypoints.watches.rig import Site, rss

MINUTES, NEW_ENTRIES, FEED_LENGTH = 1440, 10, 5
WATCHES = 38


class Day:
    """A feed and an agent that both fail at times, and a worker that dies at times."""

    def __init__(self, seed, minutes=MINUTES):
        self._random, self._minutes = Random(seed), minutes
        self._entries = list(range(-FEED_LENGTH, 0))
        self.wake_ups, self.faults = {}, Counter()

    def live(self):
        arrivals = self._random.sample(range(1, self._minutes - 20), NEW_ENTRIES)
        with opened("memory://") as engine:
            engine.transact(lambda tx: add_watcher(tx, "feed", "https://feed.example/rss"))
            for minute in range(self._minutes):
                if minute in arrivals:
                    self._entries.append(arrivals.index(minute))
                self._run_until(engine, engine.clock.now_ms() + MINUTE_MS)
        return self

    @property
    def told(self):
        return Counter(title for titles in self.wake_ups.values() for title in titles)

    def _run_until(self, engine, end_ms):
        try:
            Worker(engine, Outlets(RecordingTransport(self._answer))).run_until(end_ms)
        except _Death:
            self._run_until(engine, end_ms)

    def _answer(self, request):
        reply = self._feed(request) if request.method == "GET" else self._agent(request)
        if self._happens("worker deaths", 0.01 if request.method == "GET" else 0.3):
            raise _Death
        return reply

    def _feed(self, request):
        if self._happens("source errors", 0.05):
            status, body = self._random.choice([(500, b""), (200, b"<html>Back soon")])
            return Reply(request.id, 1, status, body=body)
        shown = self._random.sample(self._entries[-FEED_LENGTH:], FEED_LENGTH)
        return Reply(request.id, 1, 200, body=rss(*shown, built=self._random.random()).encode())

    def _agent(self, request):
        trigger = json.loads(request.body)
        if trigger["delivery_id"] not in self.wake_ups and self._happens("failed runs", 0.3):
            return Reply(request.id, 1, 400)
        titles = [entry["title"] for entry in trigger["change"]["entries"]]
        self.wake_ups[trigger["delivery_id"]] = titles  # A repeat of one id is dropped.
        return Reply(request.id, 1, 200)

    def _happens(self, fault, chance):
        self.faults[fault] += (happens := self._random.random() < chance)
        return happens


class _Death(BaseException):
    """The worker dies after its request has been answered, and records nothing."""


def watched_day(bench):
    day = Day(seed=1).live()
    count, lost = len(day.wake_ups), NEW_ENTRIES - len(day.told)
    yield Figure("faults", ", ".join(f"{n} {fault}" for fault, n in sorted(day.faults.items())))
    yield Figure(f"wake-ups, against cron's {MINUTES:,}", str(count), "at most 10", count <= 10)
    yield Figure("entries lost", str(lost), "0", lost == 0)
    yield Figure("entries repeated", str(day.told.total() - len(day.told)))


def beside_watches(bench):
    """Lone jobs, 137 ms apart, from the instant at which each watch fetches 1 MiB."""
    [url] = bench.scripted.urls()
    load = tuple(Due(f"{url}/{n}", 1 + n * 137) for n in range(bench.scaled(100)))
    bodies = {"JSON": json.dumps([1.5] * 200_000), "a feed": rss(*range(8000))}
    for kind, body in bodies.items():
        with Site() as site:
            site.put(body)
            for transport in bench.transports:
                store_url = bench.sqlite_with(load)
                with opened(store_url) as engine:
                    engine.transact(lambda tx: _add_watchers_due_at_once(tx, site.url))
                ours = run_workers(bench, store_url, load, bench.scripted, transport)
                measure = f"{transport}: beside {WATCHES} of {kind}"
                yield Figure(f"{measure}, median of {len(load)}", f"{ours.median_ms:.1f} ms")
                yield under(f"{measure}, the latest", max(ours.all_ms), 50, "ms")


def add_watcher(tx, key, url, schedule=None):
    spec = Spec(schedule=schedule or cron("* * * * *"), settings=DeliverySettings())
    agent = Destination(endpoint=new_endpoint(tx, "https://agent.example/hook", None))
    return ensure_job(tx, key, spec, agent, watch={"url": url})


def _add_watchers_due_at_once(tx, url):
    for number in range(WATCHES):
        job = tx.get(JOBS, add_watcher(tx, str(number), url, Once(INSTANT_MS)).id)
        job.progress.runs = []  # Its first check would come before the instant.
        save_job(tx, job)
