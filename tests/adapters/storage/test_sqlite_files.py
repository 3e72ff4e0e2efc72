"""An SQLite database whose files are deleted or replaced while it is open."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.ports.store import Change, Record, StoreLost, StoreNeedsRepair

KEPT, REFUSED = Record(("p", "kept"), "v", ""), Record(("p", "refused"), "v", "x" * 100_000)


def replace(path):
    SqliteStore(path.with_name("other"))
    path.with_name("other").replace(path)


MISHAPS = {
    "all deleted": lambda path: [file.unlink() for file in path.parent.iterdir()],
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "database deleted": Path.unlink,
    "database emptied": lambda path: os.truncate(path, 0),
    "database replaced": replace,
    "log deleted": lambda path: Path(f"{path}-wal").unlink(),
    "index deleted": lambda path: Path(f"{path}-shm").unlink(),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_no_thread_reads_or_writes_afterwards(store, path, mishap):
    store.commit([Change(put=[KEPT])])
    MISHAPS[mishap](path)

    def use():
        with pytest.raises(StoreLost, match="deleted or replaced"):
            store.commit([Change(put=[REFUSED])])
        with pytest.raises(StoreLost):
            store.get([KEPT.key])

    use()
    with ThreadPoolExecutor() as threads:
        threads.submit(use).result()
    use()


def test_a_deleted_log_is_saved_by_closing(store, path):
    store.commit([Change(put=[KEPT])])
    Path(f"{path}-wal").unlink()
    with pytest.raises(StoreLost):
        store.commit([Change(put=[REFUSED])])
    store.close()
    with closing(SqliteStore(path)) as reopened:
        assert list(reopened.dump()) == [KEPT]


def test_a_full_disk_is_named(store):
    with store._connections.reading() as connection:
        connection.execute("PRAGMA max_page_count = 1")  # SQLite fails as it does on a full disk.
    with pytest.raises(StoreNeedsRepair, match=r"disk .* is full"):
        store.commit([Change(put=[REFUSED])])
