import fcntl
import multiprocessing
import os
import resource
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from agentcron.adapters.storage import sqlite_lock
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.adapters.storage.sqlite_lock import WriteLock
from agentcron.contracts.store_races import in_processes
from agentcron.core.ports.store import Change, Record, StoreUnavailable

forking = multiprocessing.get_context("fork")


def put(store, name, body=""):
    return store.commit([Change(put=[Record(("p", name), "v", body)])])


def names(store):
    return [record.key[1] for record in store.scan("p", limit=99)]


def in_a_minute():
    return time.monotonic() + 60


def test_it_outlives_another_programs_lock(store, path):
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        hasty = SqliteStore(path, deadline_ms=30)
        with pytest.raises(StoreUnavailable, match="locked"):
            put(hasty, "refused")
        assert names(hasty) == []
    put(hasty, "kept")
    assert names(store) == ["kept"]


def test_a_turn_has_a_deadline_under_any_name_for_the_file(store, path):
    path.with_name("link.db").symlink_to(path)
    hasty = SqliteStore(path.with_name("link.db"), deadline_ms=30)
    with WriteLock(path).turn(in_a_minute()), pytest.raises(StoreUnavailable, match="deadline"):
        put(hasty, "refused")
    put(hasty, "kept")
    assert names(store) == ["kept"]


def test_a_writer_that_comes_straight_back_goes_after_one_that_waited(path, monkeypatch):
    monkeypatch.setattr(sqlite_lock, "PATIENCE_SEC", 60)
    order = []

    def write(name):
        with WriteLock(path).turn(in_a_minute()):
            order.append(name)

    waiter = threading.Thread(target=write, args=["waiter"])
    with WriteLock(path).turn(in_a_minute()), Path(f"{path}-queue").open() as queue:
        waiter.start()
        while sqlite_lock._acquire(queue.fileno(), 0):
            fcntl.flock(queue, fcntl.LOCK_UN)
            time.sleep(0.001)
    write("busy")
    waiter.join()
    assert order == ["waiter", "busy"]


def test_a_writer_suspended_in_the_queue_stops_nobody(store, path):
    with Path(f"{path}-queue").open() as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        assert put(store, "a") == [True]


def test_a_writer_killed_in_its_turn_leaves_no_lock_and_no_half_write(store):
    def die():
        put(store, "acknowledged")
        with store._connections.writing() as db:
            db.execute("DELETE FROM records")
            os.kill(os.getpid(), signal.SIGKILL)

    child = forking.Process(target=die)
    child.start()
    child.join()
    put(store, "later")
    assert names(store) == ["acknowledged", "later"]


def test_a_childs_writes_survive_the_parent_closing(store):
    put(store, "a")
    step = forking.Barrier(2, timeout=60)

    def write():
        put(store, "b")
        step.wait()
        step.wait()
        put(store, "c")

    child = forking.Process(target=write)
    child.start()
    step.wait()
    store.close()
    step.wait()
    child.join()
    assert names(store) == ["a", "b", "c"]


def test_a_fork_while_another_thread_writes_leaves_both_sides_working(store):
    done = threading.Event()

    def write():
        while not done.wait(0.001):
            put(store, "thread")

    put(store, "thread")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            in_processes(lambda racer: put(store, str(racer)))
        finally:
            done.set()
        writing.result()
    assert names(store) == ["0", "1", "2", "3", "thread"]


def test_it_recovers_when_the_disk_has_room_again(store):
    def fill():
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
        with pytest.raises(StoreUnavailable, match="disk"):
            put(store, "refused", "x" * 500_000)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        put(store, "kept", "x" * 500_000)

    child = forking.Process(target=fill)
    child.start()
    child.join()
    assert names(store) == ["kept"]


def test_a_file_that_is_away_is_not_replaced_by_an_empty_one(store, path):
    put(store, "a")
    store.close()
    away = path.rename(path.with_name("away"))
    with pytest.raises(StoreUnavailable):
        put(store, "refused")
    assert not path.exists()
    away.rename(path)
    assert names(store) == ["a"]


def test_an_error_quotes_no_stored_text(store, path):
    put(store, "a")
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("UPDATE records SET body = 'hunter2' || CAST(x'ff' AS TEXT)")
    with pytest.raises(StoreUnavailable) as failure:
        names(store)
    assert "hunter2" not in str(failure.value)


def test_threads_that_end_leave_no_connections(store, path):
    def open_count():
        return sum(file.path == str(path) for file in psutil.Process().open_files())

    for _ in range(20):
        thread = threading.Thread(target=names, args=[store])
        thread.start()
        thread.join()
    assert open_count() == 1
    store.close()
    assert open_count() == 0
