"""Requests that hang, beside others to the same host."""

from collections import Counter

import pytest

from agentcron.core.schedules.schedule import Once
from agentcron.core.worker.lanes import MOST_OPEN, USUAL_SLOTS
from tests.benchmarks.seeding import add_job
from tests.support.world import MINUTE, SECOND, World, reply


class Host:
    """Answers /ok at once, and holds every other request."""

    def __init__(self, **policy):
        self.world = World(pending_per_host=0, **policy)
        self.world.transport.respond = self._receive
        self.held, self.answered_after_ms = [], []

    def add(self, paths, after_ms=0):
        once = Once(self.world.start_ms + MINUTE + after_ms)
        self.world.engine.transact(
            lambda tx: [add_job(tx, f"https://shared.example/{path}", once) for path in paths]
        )

    def run(self, duration_ms):
        self.world.clock.advance(max(0, MINUTE - 100 - self._elapsed_ms()))
        for _ in range(duration_ms // 100 + 1):
            self.world.clock.advance(100)
            for _ in range(8):
                self.world.worker.step()

    def _elapsed_ms(self):
        return self.world.clock.now_ms() - self.world.start_ms

    def _receive(self, request):
        if not request.url.endswith("/ok"):
            return self.held.append(request)
        self.answered_after_ms.append(self._elapsed_ms() - MINUTE)
        return reply()


@pytest.mark.parametrize("paths", [["hang"] * 70, [f"hang/{n}" for n in range(70)]])
def test_a_healthy_job_passes_seventy_that_hang(paths):
    host = Host()
    host.add(paths)
    host.add(["ok"], after_ms=1)
    host.run(2 * SECOND)
    assert len(host.answered_after_ms) == 1
    assert host.answered_after_ms[0] < SECOND


def test_one_that_was_already_committed_passes_too():
    host = Host()
    host.add(["ok"] * 100)
    host.add(["hang"] * 40, after_ms=1)
    host.add(["ok"] * 100, after_ms=2)
    host.run(2 * SECOND)
    assert len(host.answered_after_ms) == 200
    assert max(host.answered_after_ms) < SECOND


def test_a_url_that_hangs_gets_no_more_than_the_slots():
    host = Host()
    host.add(["first"] * 100)
    host.add(["second"] * 100, after_ms=1)
    host.run(3 * SECOND)
    assert list(Counter(request.url for request in host.held).values()) == [USUAL_SLOTS] * 2


def test_a_host_that_answers_slowly_is_not_taken_to_hang():
    host = Host()
    host.add(f"queue/{n}" for n in range(200))
    host.run(0)
    host.world.transport.finish(host.held.pop(), reply()._replace(duration_ms=2 * SECOND))
    host.run(3 * SECOND)
    assert len(host.held) == USUAL_SLOTS


@pytest.mark.parametrize(("limit", "most"), [(None, MOST_OPEN), (32, 32), (4, 4)])
def test_what_is_open_to_a_host_is_bounded(limit, most):
    host = Host(sends_per_host=limit)
    host.add(f"hang/{n}" for n in range(400))
    host.run(5 * SECOND)
    assert len(host.held) == most
