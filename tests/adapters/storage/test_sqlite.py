import sqlite3
from contextlib import closing

import pytest

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.contracts.store import StoreContract
from agentcron.contracts.store_races import RACERS, in_processes
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, Record, Tally


class TestSqliteStore(StoreContract):
    @pytest.fixture(autouse=True)
    def _directories(self, tmp_path_factory):
        self.directories = tmp_path_factory

    def make_store(self):
        return SqliteStore(self.directories.mktemp("store") / "agentcron.db")


def query(path, statement):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(statement).fetchall()


def test_bodies_are_readable_text_in_a_wal_database(store, path):
    store.commit([Change(put=[Record(("p", "k"), "v", '{"name": "é"}')])])
    assert query(path, "SELECT json_extract(body, '$.name') FROM records") == [("é",)]
    assert query(path, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("exists_empty", [False, True])
def test_only_the_owner_can_read_the_files(path, exists_empty):
    if exists_empty:
        path.touch(0o644)
    with closing(SqliteStore(path)) as store:
        store.commit([Change(put=[Record(("p", "k"), "v", "")])])
        assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 5


def test_a_vacuumed_copy_goes_back_to_wal_mode(store, path):
    copy = path.with_name("copy.db")
    with closing(sqlite3.connect(path)) as original:
        original.execute("VACUUM INTO ?", [str(copy)])
    SqliteStore(copy).close()
    with closing(sqlite3.connect(copy)) as restored:
        assert restored.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_commit_after_a_claim_is_fully_synchronous(store):
    store.commit([Change(put=[Record(("p", "k"), "v", "", 1)])])
    assert store.claim(due_by_ms=1, until_ms=2, limit=1)
    store.commit([Change(delete=[("p", "k")])])
    with store._connections.reading() as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)


def test_processes_may_all_create_the_file_at_once(tmp_path):
    paths = [tmp_path / f"{n}.db" for n in range(10)]

    def create(_):
        for path in paths:
            with closing(SqliteStore(path)) as store:
                store.commit([Change(add=[Tally(("p", "k"), 1)])])

    in_processes(create)
    assert [query(path, "SELECT amount FROM tallies") for path in paths] == [[(RACERS,)]] * 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("notes\n" * 99), "not an SQLite database.*AGENTCRON_STORE"),
        (lambda path: query(path, "CREATE TABLE t (x)"), "another program's.*AGENTCRON_STORE"),
        (
            lambda path: (SqliteStore(path), query(path, "PRAGMA user_version = 99")),
            "version 99.*Upgrade agentcron",
        ),
    ],
)
def test_an_unfit_file_is_refused_and_left_alone(path, spoil, message):
    spoil(path)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(CannotStart, match=message):
        SqliteStore(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_an_unfit_place_is_refused(tmp_path):
    with pytest.raises(CannotStart, match=r"absent is missing.*Create it"):
        SqliteStore(tmp_path / "absent" / "a.db")
    with pytest.raises(CannotStart, match="is a directory"):
        SqliteStore(tmp_path)


def test_finding_work_costs_the_same_however_much_waits_behind_it(store):
    def grow_and_count_steps(numbers):
        for lane in ["skipped", "busy", "also busy", "{}"]:
            put = [
                Record((lane, str(n)), "v", "", n * (lane != "skipped"), lane.format(n))
                for n in numbers
            ]
            store.commit([Change(put=put)])
        steps = []
        with store._connections.reading() as db:
            db.set_progress_handler(lambda: steps.append(1), 1)
        assert len(store.upcoming(limit=10, skip_lanes=["skipped"])) == 10
        assert len(store.claim(due_by_ms=9999, until_ms=10**6, limit=10, skip_lanes=["skipped"]))
        store.close()
        return len(steps)

    small = grow_and_count_steps(range(50))
    assert grow_and_count_steps(range(50, 3000)) < 1.5 * small


def test_the_file_stops_growing_once_sweeping_keeps_up(store, path):
    pages = []
    for now_ms in range(30):
        keys = [(f"{now_ms:03}", f"{n:03}") for n in range(100)]
        put = [Record(key, "v", "x" * 1000, now_ms, str(key), now_ms + 3) for key in keys]
        store.commit([Change(put=put, add=[Tally(key, 1, now_ms + 3) for key in keys])])
        store.sweep(now_ms=now_ms, limit=1000)
        pages += query(path, "PRAGMA page_count")[0]
    assert pages[-1] <= pages[10] * 1.05
    assert query(path, "SELECT count(*) FROM lanes") == [(300,)]
