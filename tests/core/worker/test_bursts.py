"""One host's backlog, beside the work of others."""

import pytest

from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.schedules.schedule import Once
from agentcron.core.stats.health import backlog
from agentcron.core.worker import agenda, lanes
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.benchmarks.seeding import add_job
from tests.support.world import MINUTE, SECOND, World, reply


@pytest.fixture
def world():
    world = World(pending_per_host=0)
    world.transport.respond = lambda request: None
    return world


def add(world, host, count, after_ms=MINUTE):
    once = Once(world.start_ms + after_ms)
    world.engine.transact(lambda tx: [add_job(tx, f"https://{host}/", once) for _ in range(count)])


def answering_only(world, host):
    """Returns a list that grows by each request's host and delay."""
    sent = []

    def receive(request):
        sent.append((request.url.split("/")[2], world.clock.now_ms() - world.start_ms - MINUTE))
        return reply() if host in request.url else None

    world.transport.respond = receive
    return sent


def run_until(world, is_done):
    while not is_done():
        for _ in range(20):
            world.worker.step()
        world.clock.advance(50)


def test_a_backlog_at_a_200_ms_host_does_not_delay_another_hosts_retry():
    world, held, sent_ms = World(pending_per_host=0), [], []

    def receive(request):
        if "busy" in request.url:
            return held.append((world.clock.now_ms() + 200, request))
        sent_ms.append(world.clock.now_ms())
        return reply(503 if len(sent_ms) == 1 else 200)

    world.job(schedule={"run_at": world.at(MINUTE + SECOND)}, retry_base_sec=1)
    world.transport.respond = receive
    add(world, "busy.example", 1000)
    world.run(MINUTE - 100)
    while len(sent_ms) < 2:
        world.tick(100)
        while held and held[0][0] <= world.clock.now_ms():
            world.transport.finish(held.pop(0)[1], reply()._replace(duration_ms=200))
        world.worker.step()
    assert sent_ms[1] - sent_ms[0] <= 1500


def test_a_dead_host_cannot_fill_the_agenda_ahead_of_the_instant(world, monkeypatch):
    monkeypatch.setattr(agenda, "MAX_PLANS", 3000)
    sent = answering_only(world, "healthy")
    add(world, "dead.example", 3100)
    add(world, "healthy.example", 500, MINUTE + 1)
    world.clock.advance(MINUTE - 2000)
    run_until(world, lambda: sum(host == "healthy.example" for host, _ in sent) == 500)
    assert dict(sent)["healthy.example"] <= 200


def test_a_silent_host_gets_its_slots_once_those_that_answer_are_served(world):
    sent = answering_only(world, "healthy")
    slots = lanes.USUAL_SLOTS
    add(world, "dead.example", 100)
    add(world, "healthy.example", 100)
    world.clock.advance(MINUTE)
    run_until(world, lambda: len(sent) == 100 + slots)
    assert sent[-(slots - lanes.PROBE_SENDS) :] == [("dead.example", 0)] * (
        slots - lanes.PROBE_SENDS
    )


def test_a_host_gets_more_connections_only_when_the_worker_has_time_to_spare(world):
    open_ids, most_open, collect = set(), [0], world.transport.collect

    def receive(request):
        open_ids.add(request.id)
        most_open.append(len(open_ids))
        return reply() if len(most_open) <= 200 else None

    def collect_and_count(wait_ms=0):
        replies = collect(wait_ms)
        open_ids.difference_update(it.request_id for it in replies)
        return replies

    world.transport.respond, world.transport.collect = receive, collect_and_count
    add(world, "quick.example", 300)
    world.clock.advance(MINUTE)
    for _ in range(20):
        world.worker.step()
    assert (max(most_open[:200]), most_open[-1]) == (2, lanes.USUAL_SLOTS)


def test_a_slow_host_gets_its_slots_though_a_burst_leaves_no_time_to_spare(world):
    sent = answering_only(world, "quick")
    receive = world.transport.respond

    def receive_slowly(request):
        world.clock.advance(2)
        return receive(request)

    world.transport.respond = receive_slowly
    add(world, "slow.example", 10)
    add(world, "quick.example", 1000)
    world.clock.advance(MINUTE)
    run_until(world, lambda: sum(host == "slow.example" for host, _ in sent) == 10)
    assert dict(sent)["slow.example"] < 1500


def test_the_worker_does_not_rest_on_a_message_that_has_a_free_slot(world):
    sent, waits_ms, collect = answering_only(world, "quick"), [], world.transport.collect

    def collect_and_note(wait_ms=0):
        waits_ms.append(wait_ms)
        return collect(wait_ms)

    add(world, "slow.example", 2)
    add(world, "slow.example", 1, MINUTE + 30)
    add(world, "quick.example", 1, MINUTE + 30)
    world.clock.advance(MINUTE)
    world.worker.step()
    world.clock.advance(30)
    world.transport.collect = collect_and_note
    world.worker.step()
    while len(sent) < 4:
        world.worker.rest()
        world.worker.step()
    assert max(waits_ms) <= 1


@pytest.mark.parametrize(("jobs", "others"), [(1200, 0), (300, 1)])
def test_the_backlog_counts_a_job_once_after_its_claim_has_lapsed(world, jobs, others):
    workers = [
        Worker(world.engine, Outlets(RecordingTransport(lambda _: None))) for _ in range(others)
    ]
    add(world, "dead.example", jobs)
    world.clock.advance(MINUTE)
    seen = []
    for turn in range(19):
        for worker in [world.worker] if turn < 2 else [*workers, world.worker]:
            for _ in range(3):
                worker.step()
        seen.append(backlog(world.engine.begin(world.clock.now_ms())))
        world.clock.advance(500)
    assert jobs / 2 < seen[2] <= jobs
    assert jobs / 2 < seen[-1] <= jobs
