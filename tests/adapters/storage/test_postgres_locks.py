"""Writers side by side: what a held row holds up, and what it does not."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest

from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.adapters.storage.postgres_locks import MAX_QUEUES
from agentcron.contracts.store_races import in_processes
from agentcron.core.ports.store import Change, Record, StoreUnavailable, Tally
from tests.adapters.storage.test_postgres import run, server
from tests.support.service import eventually
from tests.support.world import HOUR, World

__all__ = ["server"]

pytestmark = pytest.mark.integration

HOT, STORED, ABSENT = ("p", "hot"), ("p", "stored"), ("p", "absent")
STALL = """
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(1);
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER stall AFTER INSERT OR UPDATE ON agentcron.records
    INITIALLY DEFERRED FOR EACH ROW WHEN (new.body = 'slow') EXECUTE FUNCTION stall()
"""


@pytest.fixture
def url(server):
    return server.fresh_url()


@pytest.fixture
def store(url):
    with closing(PostgresStore(url, deadline_ms=20_000)) as store:
        yield store


@contextmanager
def beside(url, statement, store_call):
    """The call begins, and waits for the statement's locks until the block ends."""
    with ThreadPoolExecutor() as threads:
        with psycopg.connect(url) as holder:
            holder.execute(statement)
            call = threads.submit(store_call)
            eventually(lambda: waiting(url) == 1)
            yield threads
            assert not call.done()
        call.result()


def stalled(url, store, change):
    """The change has taken all of its locks, and its commit is slow."""
    run(url, STALL)
    slow = change._replace(put=[*change.put, Record(("slow", ""), "v", "slow")])
    return beside(url, "SELECT pg_advisory_xact_lock(1)", lambda: store.commit([slow]))


def waiting(url):
    return run(url, "SELECT count(*) FROM pg_locks WHERE NOT granted")


def waking(name, at_ms, lane="lane"):
    return Record(("p", name), "v", "", at_ms, lane)


def test_with_one_jobs_row_locked_another_pauses_and_others_fire(url, store):
    world = World(store)
    locked, paused, *others = (world.job(schedule={"cron": "0 * * * *"}) for _ in range(5))
    lock = f"SELECT FROM agentcron.records WHERE sort_key = '{locked.id}' FOR UPDATE"
    with beside(url, lock, lambda: locked.call("POST", "/pause")):
        assert paused.call("POST", "/pause").json["status"] == "paused"
        world.clock.advance(HOUR - world.clock.now_ms() % HOUR - 1000)
        world.tick(3000)
        assert sorted(world.sent("job_id")) == sorted(job.id for job in others)
    assert locked.read("status") == paused.read("status")


def test_writers_share_tallies_lanes_and_keys_that_they_only_expect(url, store):
    def change(name):
        return Change({STORED: "v", ABSENT: None}, [waking(name, 5)], add=[Tally(HOT, 1, 9)])

    store.commit([Change(put=[Record(STORED, "v", "")]), change("first")])
    with stalled(url, store, change("second")):
        assert store.commit([change("third")]) == [True]
        assert store.tallies("p") == {HOT: 2}
        assert len(store.claim(due_by_ms=5, until_ms=6, limit=9)) == 2
        assert store.sweep(now_ms=9, limit=9) == 0
    assert store.upcoming(limit=1) == [waking("second", 5)]
    assert Tally(HOT, 3, 9) in store.dump()


@pytest.mark.parametrize(
    ("slow", "rival", "is_applied"),
    [
        (Change({STORED: "v"}), Change(delete=[STORED]), True),
        (Change({ABSENT: None}), Change(put=[Record(ABSENT, "v", "")]), True),
        (Change(delete=[STORED]), Change({STORED: "v"}), False),
        (Change(put=[Record(ABSENT, "v", "")]), Change({ABSENT: None}), False),
        (Change(add=[Tally(HOT, 1)]), Change(add=[Tally(HOT, 1, ceiling=1)]), False),
        (Change(add=[Tally(HOT, 1, ceiling=1)]), Change(add=[Tally(HOT, 1)]), True),
    ],
)
def test_a_change_waits_for_one_that_it_conflicts_with(url, store, slow, rival, is_applied):
    store.commit([Change(put=[Record(STORED, "v", "")])])
    with stalled(url, store, slow) as threads:
        result = threads.submit(store.commit, [rival])
        eventually(lambda: waiting(url) == 2 or result.done())
        assert not result.done()
    assert result.result() == [is_applied]


def test_changes_that_expect_a_key_cannot_starve_its_writer(url, store):
    store.commit([Change(put=[Record(STORED, "v", "")])])
    with stalled(url, store, Change({STORED: "v"})) as threads:
        threads.submit(store.commit, [Change(delete=[STORED])])
        eventually(lambda: waiting(url) == 2)
        newcomer = threads.submit(store.commit, [Change({STORED: "v"})])
        eventually(lambda: waiting(url) == 3 or newcomer.done())
    assert newcomer.result() == [False]


def test_a_write_that_waits_past_its_deadline_ends_on_the_server_too(url, store):
    store.commit([Change(put=[Record(STORED, "v", "")])])
    with closing(PostgresStore(url, deadline_ms=1000)) as hasty, psycopg.connect(url) as holder:
        holder.execute("SELECT FROM agentcron.records FOR UPDATE")
        with pytest.raises(StoreUnavailable, match="deadline"):
            hasty.commit([Change(delete=[STORED])])
        eventually(lambda: waiting(url) == 0)


def test_a_claim_passes_over_any_number_of_locked_records(url, store):
    records = [waking(str(n), n, str(n % 3)) for n in range(30)]
    store.commit([Change(put=records)])
    with psycopg.connect(url) as holder:
        holder.execute("SELECT FROM agentcron.records WHERE wake_at_ms < 20 FOR UPDATE")
        assert store.claim(due_by_ms=99, until_ms=100, limit=2) == records[20:22]
    assert store.claim(due_by_ms=99, until_ms=100, limit=2) == records[:2]


def test_a_tally_in_several_rows_has_one_sum_and_one_expiry(url, store):
    with stalled(url, store, Change(add=[Tally(HOT, 1, 50)])):
        store.commit([Change(add=[Tally(HOT, 2, 50)])])
    assert run(url, "SELECT count(*) FROM agentcron.tallies") == 2
    spends = [Change(add=[Tally(HOT, 1, 50, ceiling=4)])] * 2
    assert store.commit(spends) == [True, False]
    store.commit([Change(add=[Tally(HOT, 0, 7)])])
    assert Tally(HOT, 4, 7) in store.dump()
    assert [store.sweep(now_ms=now_ms, limit=9) for now_ms in (6, 7)] == [0, 1]
    assert run(url, "SELECT count(*) FROM agentcron.tallies") == 0


def test_what_a_race_leaves_behind_misleads_nobody_and_is_swept(url, store):
    a, b, other = waking("a", 1), waking("b", 2), waking("other", 5, "another lane")
    store.commit([Change(put=[a, b, other])])
    # Each sees the other's record as the lane's earliest.
    with stalled(url, store, Change({ABSENT: None}, [waking("a", 10)])):
        store.commit([Change(put=[waking("b", 11)])])
    assert store.upcoming(limit=1) == [other]
    assert store.upcoming(limit=2) == [other, waking("a", 10)]
    assert store.get([ABSENT]) == {}
    assert len(store.scan("p", limit=9)) == 3

    assert store.sweep(now_ms=3, limit=9) == 0
    assert run(url, "SELECT array_agg(wake_at_ms ORDER BY wake_at_ms) FROM agentcron.lanes") == [
        5,
        10,
    ]
    assert run(url, "SELECT count(*) FROM agentcron.records WHERE version IS NULL") == 0


def test_a_crowd_on_few_keys_never_deadlocks_and_loses_nothing(url, store):
    keys = [("p", str(n)) for n in range(12)]

    too_many_to_queue = Change(delete=[("q", str(n)) for n in range(MAX_QUEUES)])

    def change(dice):
        expected, put, deleted = (dice.sample(keys, 6)[n::3] for n in range(3))
        return Change(
            {key: dice.choice([None, "v"]) for key in expected},
            [Record(key, "v", "", dice.randrange(50), dice.choice("abc"), 40) for key in put],
            [key for key in deleted if key not in put],
            [Tally(key, 1, ceiling=dice.choice([None, None, 10**6])) for key in put],
        )

    def work(racer):
        dice, added = random.Random(racer), Counter()
        for _ in range(100):
            batch = [change(dice) for _ in range(3)] + dice.choice([[], [too_many_to_queue]])
            for each, is_applied in zip(batch, store.commit(batch), strict=True):
                added.update(tally.key for tally in each.add if is_applied)
            store.claim(due_by_ms=25, until_ms=dice.randrange(26, 50), limit=2)
            store.sweep(now_ms=dice.randrange(45), limit=2)
        return added

    added = sum(in_processes(work), Counter())
    assert store.tallies("p") == added
    wakes_ms = sorted(record.wake_at_ms for record in store.scan("p", limit=99))
    for limit in range(len(keys)):
        assert [record.wake_at_ms for record in store.upcoming(limit=limit)] == wakes_ms[:limit]
