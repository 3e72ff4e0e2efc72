"""A crowd in the waiting room, with the lookout's rounds let through one at a time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.ports.store import Change, Record, StoreUnavailable
from agentcron.entrypoints.operations.waiting_room import WaitingRoom
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import eventually

SIZE = 100


class Crowd:
    """Each waits for a record of its own to appear."""

    def __init__(self, threads):
        self.store, self.clock, self.gone = MemoryStore(), ManualClock(), set()
        self.rounds, self._resting = threading.Semaphore(0), threading.Semaphore(0)
        self.clock.wait = self._rest
        room = WaitingRoom(SimpleNamespace(store=self.store, clock=self.clock), SIZE)
        until_ms = self.clock.monotonic_ms() + 30_000
        self.waits = []
        for n in range(SIZE):
            seen = {("p", str(n)): None}
            self.waits.append(threads.submit(room.wait, seen, until_ms, lambda n=n: n in self.gone))
            if n == 0:
                assert self._resting.acquire(timeout=PATIENCE_SEC)
        eventually(lambda: len(room._waiters) == SIZE)

    def _rest(self, duration_ms):
        self._resting.release()
        assert self.rounds.acquire(timeout=PATIENCE_SEC)
        self.clock.advance(duration_ms)

    def one_round(self):
        self.rounds.release()
        assert self._resting.acquire(timeout=PATIENCE_SEC)

    def called(self):
        return {n: wait.result() for n, wait in enumerate(self.waits) if wait.done()}


@pytest.fixture
def crowd():
    with ThreadPoolExecutor(SIZE) as threads:
        crowd = Crowd(threads)
        yield crowd
        crowd.rounds.release(1000)


def test_only_those_with_news_are_called_and_another_takes_over_the_lookout(crowd):
    for n in (0, 50):
        crowd.store.commit([Change(put=[Record(("p", str(n)), "v", "{}")])])
        crowd.gone.add(n + 1)
        crowd.one_round()
    eventually(lambda: len(crowd.called()) >= 4)
    assert crowd.called() == {0: True, 1: False, 50: True, 51: False}


def test_a_crowd_with_no_news_looks_less_often_but_still_looks(crowd):
    for _ in range(4):
        crowd.one_round()
    assert crowd.called() == {}
    crowd.rounds.release()
    assert all(wait.result(PATIENCE_SEC) for wait in crowd.waits)


def test_a_store_that_fails_ends_every_wait_after_one_read(crowd):
    def fail(keys):
        raise StoreUnavailable

    crowd.store.get = fail
    crowd.rounds.release()
    assert {type(wait.exception(PATIENCE_SEC)) for wait in crowd.waits} == {StoreUnavailable}
