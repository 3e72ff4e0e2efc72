"""A store that is wiped or replaced under a running engine."""

from random import Random

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.assembly import open_engine
from agentcron.core.policy import Policy
from agentcron.core.ports.store import Change, Record, StoreLost
from tests.support.stores import FlakyStore
from tests.support.world import KEY, MINUTE, SECOND, World, refusal

RECORD = Record(("p", "k"), "v", "body")


@pytest.fixture
def world():
    return World(FlakyStore())


def open_beside(world, key=KEY, public_url=None):
    open_engine(world.store, world.clock, AesGcmCipher([key]), Policy(), public_url, Random(2))


def test_a_wiped_store_is_named_and_takes_no_write_until_it_is_back(world, caplog):
    job = world.job()
    kept, world.store.inner = world.store.inner, MemoryStore()

    for answer in (world.request_job(), job.call("GET"), job.call("POST", "/pause")):
        assert refusal(answer) == (503, "storage_unavailable")
        assert "wiped" in answer.json["message"]
    status = world.status()
    assert (status["status"], status["degraded_reasons"]) == ("degraded", ["scheduler_stale"])
    caplog.clear()
    world.tick(2 * SECOND)
    assert ["wiped" in record.fields["error"] for record in caplog.records] == [True]
    assert list(world.store.dump()) == []

    world.store.inner = kept
    world.tick(SECOND)
    world.run(MINUTE)
    assert (world.status()["status"], len(world.triggers)) == ("ok", 1)


def test_a_wipe_between_the_reads_and_the_commit_is_not_acknowledged(world):
    world.store.before_commit = lambda: setattr(world.store, "inner", MemoryStore())
    assert world.request_job().status_code == 503
    assert list(world.store.dump()) == []


def test_a_wiped_store_does_not_pass_for_an_empty_list(world):
    world.store.inner = MemoryStore()
    with pytest.raises(StoreLost):
        world.engine.store.scan("job", limit=1)


@pytest.mark.parametrize("key", [KEY, "another key that has thirty-two characters"])
def test_a_store_that_another_process_has_set_up_afresh_is_not_ours(world, key):
    world.store.inner = MemoryStore()
    open_beside(world, key)
    with pytest.raises(StoreLost, match="replaced"):
        world.engine.store.commit([Change(put=[RECORD])])
    assert world.store.get([RECORD.key]) == {}


def test_a_new_public_url_disturbs_no_write(world):
    open_beside(world, public_url="https://moved.example")
    create = Change({RECORD.key: None}, [RECORD])
    assert world.engine.store.commit([create, create]) == [True, False]


def test_the_worker_logs_a_loss_that_follows_an_outage(world, caplog):
    world.store.away = True
    world.tick(2 * SECOND)
    world.store.away, world.store.inner = False, MemoryStore()
    world.tick(2 * SECOND)
    away, wiped = (record.fields["error"] for record in caplog.records)
    assert (away, "wiped" in wiped) == ("away", True)
