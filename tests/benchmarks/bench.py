"""What the rows share: receivers, seeded stores, and runs that more than one of them cites."""

import shutil
import statistics
import tempfile
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import trustme

from tests.benchmarks import receivers
from tests.benchmarks.bare import run_bare
from tests.benchmarks.load import burst_of
from tests.benchmarks.ours import run_workers, start_up_ms
from tests.benchmarks.peer import run_peer
from tests.benchmarks.seeding import LOOPBACK, seed

TRANSPORTS = ("curl", "urllib3")
BURST_SIZE = 10_000
SAMPLES = 3


class Race(NamedTuple):
    peer_runs: list
    our_runs: dict

    @property
    def peer(self):
        return _median(self.peer_runs)

    def ours(self, transport):
        return _median(self.our_runs[transport])

    def times_the_peers_rate(self, transport):
        rounds = zip(self.our_runs[transport], self.peer_runs, strict=True)
        return statistics.median(ours.per_sec / peer.per_sec for ours, peer in rounds)


class Bench(ExitStack):
    def __init__(self, directory, *, scale=1, transports=TRANSPORTS):
        super().__init__()
        self.directory, self.transports, self._scale = directory, transports, scale
        self._rounds = range(SAMPLES if scale == 1 else 1)
        self._authority = trustme.CA()
        self.ca_bundle = str(directory / "ca.pem")
        self._authority.cert_pem.write_to_path(self.ca_bundle)
        self.race, self.bare = cache(self._race), cache(self._bare)
        self._seeded = cache(self._seed)

    def scaled(self, size):
        return max(10, round(size * self._scale))

    def settings(self, transport):
        """All that differs from the defaults, and the log format, which `Service` would change."""
        return {
            "TRANSPORT": transport,
            "ALLOW_NETWORKS": LOOPBACK,
            "CA_BUNDLE": self.ca_bundle,
            "LOG_FORMAT": "text",
        }

    def new_directory(self):
        return Path(tempfile.mkdtemp(dir=self.directory))

    def sqlite_with(self, load):
        """The URL of a fresh copy of a store that holds those jobs."""
        copy = shutil.copytree(self._seeded(load), self.new_directory(), dirs_exist_ok=True)
        return sqlite_url(copy)

    @cached_property
    def nginx(self):
        return self.enter_context(receivers.nginx(self.new_directory(), self._authority))

    @cached_property
    def scripted(self):
        return self.enter_context(receivers.scripted(self.new_directory()))

    @cached_property
    def burst(self):
        return burst_of(self.scaled(BURST_SIZE), self.nginx.urls())

    @cached_property
    def usual_start_up_ms(self):
        return start_up_ms(self, self.sqlite_with(()), self.transports[0])

    def median(self, run):
        """Of a few runs, by their last arrival."""
        return _median([run() for _ in self._rounds])

    def _race(self, load, transports=None):
        """The peer and each transport take turns, so that the machine's drift hits them alike.

        The peer gets no more than the usual burst.
        """
        race = Race([], {transport: [] for transport in transports or self.transports})
        for _ in self._rounds:
            race.peer_runs.append(run_peer(self, load[: len(self.burst)], self.nginx))
            for transport, runs in race.our_runs.items():
                runs.append(run_workers(self, self.sqlite_with(load), load, self.nginx, transport))
        return race

    def _bare(self, load, transport):
        return self.median(lambda: run_bare(self, load, self.nginx, transport))

    def _seed(self, load):
        directory = self.new_directory()
        seed(sqlite_url(directory), load)
        return directory


def _median(runs):
    return sorted(runs, key=lambda each: each.last_ms)[len(runs) // 2]


def sqlite_url(directory):
    return f"sqlite:///{directory}/bench.db"
