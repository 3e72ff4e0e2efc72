"""Caps through the API, and with several workers."""

import pytest

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.entrypoints.spending.rig import spends
from tests.support.owners import SOON, OwnerWorld, declare
from tests.support.world import HOUR, MINUTE, refusal, reply


class SpyingStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.read = set()

    def get(self, keys):
        self.read |= {partition for partition, _ in keys}
        return super().get(keys)

    def tallies(self, partition, **bounds):
        self.read.add(partition)
        return super().tallies(partition, **bounds)


class PaidWorld(OwnerWorld):
    def __init__(self, preset, store=None, **caps):
        super().__init__(store)
        declare(self, "agent", self.member.id, preset=preset, url="http://10.1.2.3", **caps)

    def _receive(self, request):
        self.triggers.append(request)
        return reply(*spends(100))


@pytest.mark.parametrize("worker_count", [1, 3])
def test_jobs_that_are_due_together_pass_their_targets_cap_by_one_run_at_most(preset, worker_count):
    world = PaidWorld(preset, max_tokens_per_day=1050)
    for number in range(30):
        world.ada.job(f"j{number}", SOON, "agent")
    outlets = [RecordingTransport(world.triggers.append) for _ in range(worker_count)]
    workers = [Worker(world.engine, Outlets(it, trusted=it)) for it in outlets]
    for step in range(1, 400):
        world.clock.advance(100)
        for worker, transport in zip(workers, outlets, strict=True):
            worker.step()
            while step % 100 == 0 and transport.requests:  # The agent takes up to 10 s.
                transport.finish(transport.requests.pop(), reply(*spends(100)))
    assert len(world.triggers) == len(world.ada.listed("runs", "status=succeeded")) == 11
    assert len(world.ada.listed("runs", "status=pending")) == 19
    assert world.ada.call("GET", "/v1/usage").json["total"]["cost_usd"] == 1.1


def test_with_room_to_spare_runs_do_not_take_turns(preset):
    world = PaidWorld(preset, max_tokens_per_day=10_000)
    world.ada.job("first", SOON, "agent")
    world.run(MINUTE)
    for number in range(10):
        world.ada.job(f"j{number}", SOON, "agent")
    world.run(5500)
    assert len(world.triggers) == 11


def test_a_job_without_a_cap_reads_nothing_for_it(preset):
    world = PaidWorld(preset, SpyingStore())

    def reads_for(key, **caps):
        world.ada.job(key, SOON, "agent", **caps)
        world.run(MINUTE)
        return {name.split(":")[0] for name in world.store.read} & {"meters", "spent-tokens"}

    assert (reads_for("free"), len(reads_for("capped", max_tokens_per_day=5))) == (set(), 2)


def test_the_api_sets_moves_and_clears_a_cap_and_shows_usage_to_its_owner_alone(preset):
    world = PaidWorld(preset)
    ada, bob = world.ada, world.owner(world.authority.member(world.authority.organization()))
    path = ada.job("a", target="agent", max_tokens_per_day=100, max_cost_usd_per_day=2)
    world.run(HOUR)
    assert refusal(ada.call("POST", f"{path}/run")) == (429, "rate_limited")
    moved = ada.call("PATCH", f"{path}/settings", {"target": "hook"})
    assert refusal(moved) == (400, "invalid_request")
    edited = ada.call("PATCH", f"{path}/settings", {"max_tokens_per_day": None}).json
    assert ("max_tokens_per_day" in edited, edited["max_cost_usd_per_day"]) == (False, 2)
    assert ada.call("POST", f"{path}/run").status_code == 202
    figures = {"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.1, "wakeups_saved": 0}
    assert ada.call("GET", f"{path}/usage").json["total"] == figures
    assert refusal(bob.call("GET", f"{path}/usage")) == (404, "not_found")
    assert bob.call("GET", "/v1/usage").json["total"]["cost_usd"] == 0
    assert refusal(ada.call("GET", "/v1/usage?timezone=Mars")) == (400, "invalid_request")
    assert refusal(world.request_job(max_tokens_per_day=5)) == (400, "invalid_request")
