"""What a list and a dispatch cost, counted in rows."""

import pytest

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.management.declaring_targets import jobs_using
from tests.support.owners import SOON, OwnerWorld, declare
from tests.support.world import MINUTE


class CountingStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.rows_read, self.commits = 0, []

    def get(self, keys):
        self.rows_read += len(keys)
        return super().get(keys)

    def scan(self, *arguments, **bounds):
        page = super().scan(*arguments, **bounds)
        self.rows_read += max(1, len(page))
        return page

    def commit(self, changes):
        for change in changes:
            keys = [*(record.key for record in change.put), *change.delete]
            self.commits.append(sorted(partition.partition(":")[0] for partition, _ in keys))
        return super().commit(changes)


def crowded(count):
    world = OwnerWorld(CountingStore())
    declare(world, "rare", world.member.id)
    for number in range(count):
        labels = {"customer": str(number // 3), "all": "yes"}
        world.ada.job(f"r{number}", SOON, labels=labels)
    world.run(MINUTE)
    world.ada.job("rare", target="rare")
    return world


@pytest.fixture(scope="module")
def worlds():
    return crowded(150), crowded(1500)


def rows_read(world, act):
    world.store.rows_read = 0
    act(world)
    return world.store.rows_read


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("jobs?label=customer=7", 3),
        ("jobs?label=all=yes", 50),
        ("jobs?label=all=yes&status=paused", 0),
        ("jobs?target=rare", 1),
        ("jobs?status=active", 1),
        ("jobs?", 50),
        ("runs?", 50),
        ("runs?status=failed", 0),
        ("runs?label=customer=7", 3),
    ],
)
def test_a_list_reads_as_many_rows_among_ten_times_the_jobs(worlds, path, count):
    def list_once(world):
        assert len(world.ada.call("GET", f"/v1/{path}").json[path[:4]]) == count

    few, many = (rows_read(world, list_once) for world in worlds)
    # Six of the seven sections of runs are empty. Each costs a scan, and a check of the store.
    assert few == many <= 12 + 4 * max(count, 5)


def test_finding_a_targets_jobs_reads_no_others(worlds):
    def find(world):
        assert len(world.engine.transact(lambda tx: list(jobs_using(tx, "rare")))) == 1

    assert rows_read(worlds[1], find) < 5


def written_by_a_run(world):
    world.run(MINUTE)
    world.store.commits.clear()
    world.run(MINUTE)
    return [tables for tables in world.store.commits if "jobs" in tables]


def test_a_recurring_run_writes_one_entry_and_moves_it_once():
    world = OwnerWorld(CountingStore())
    world.ada.job("a", {"interval_sec": 60}, labels={str(number): "x" for number in range(10)})
    dispatch, end = written_by_a_run(world)
    assert (dispatch, end) == (["jobs", "run-index"], ["jobs", *["run-index"] * 3, "runs"])


def test_a_job_with_no_owner_writes_an_entry_only_as_its_run_ends():
    world = OwnerWorld(CountingStore())
    world.job()
    assert written_by_a_run(world) == [["jobs"], ["jobs", "run-index", "runs"]]
