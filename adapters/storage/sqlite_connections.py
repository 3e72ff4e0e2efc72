"""Connections to one SQLite file: one for each thread, and none across a fork.

A child must not inherit a connection even to leave it unused. SQLite remembers in memory which
file locks the process holds, so the child's new connections would skip taking them, and the parent
could delete the write-ahead log from under it. So every connection is closed just before a fork.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentcron.adapters.storage import sqlite_files as files
from agentcron.adapters.storage.sqlite_lock import OWNER_ONLY, WriteLock
from agentcron.core.ports.store import StoreUnavailable

CACHE_KIB = 16 * 1024
LOG_SIZE_AT_REST_BYTES = 16 * 1024 * 1024
LOCK_OUT_FUNCTION = "the_store_was_upgraded_so_restart_with_the_new_agentcron"
"""Only schema version 2's connections define it. Others log its name when they try to write."""


class NotADatabase(StoreUnavailable):
    """The file holds something else."""


class Connections:
    def __init__(self, path: Path, deadline_ms: int) -> None:
        self._path = path
        self._deadline_sec = deadline_ms / 1000
        self._write_lock = WriteLock(path)
        self._slots: dict[threading.Thread, _Slot] = {}
        self._database: files.Identities = {}
        """The file that the first connection found."""

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """This thread's connection. Each statement sees one moment, and waits for no writer."""
        with self._slot() as slot:
            yield self._connect(slot)

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """This thread's connection, in a transaction that commits unless the block raises."""
        deadline_sec = time.monotonic() + self._deadline_sec
        with self._slot() as slot, self._write_lock.turn(deadline_sec):
            connection = self._connect(slot)
            self._check_files(slot)  # Also beforehand, so that what is refused is not written.
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            # Other programs know nothing of our turns. They get what is left of the deadline.
            _set_patience(connection, deadline_sec - time.monotonic())
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                _set_patience(connection, self._deadline_sec)
                yield connection

    @contextmanager
    def maintaining(self) -> Iterator[sqlite3.Connection]:
        """A connection in a turn but no transaction. It is closed afterwards, settings and all."""
        deadline_sec = time.monotonic() + self._deadline_sec
        with self._slot() as slot, self._write_lock.turn(deadline_sec):
            yield self._connect(slot)
            slot.close()

    @contextmanager
    def creating(self) -> Iterator[sqlite3.Connection]:
        """This thread's connection, to a file made if need be, in a turn but no transaction."""
        deadline_sec = time.monotonic() + self._deadline_sec
        with self._slot() as slot, self._write_lock.turn(deadline_sec):
            # Closing any descriptor of a file drops the process's locks on it, SQLite's included,
            # so one that exists is never opened here.
            if not self._path.exists():
                self._path.touch(OWNER_ONLY)
            yield self._connect(slot)

    def close(self) -> None:
        with _registry_lock:
            slots = list(self._slots.values())
        for slot in slots:
            with slot.in_use:
                slot.close()

    @contextmanager
    def _slot(self) -> Iterator["_Slot"]:
        slot = self._slots.get(threading.current_thread()) or self._new_slot()
        with slot.in_use:
            try:
                yield slot
                # Afterwards, so that no commit to a file that has just gone is acknowledged.
                self._check_files(slot)
            except (sqlite3.Error, OSError) as error:
                with suppress(OSError):
                    self._check_files(slot)
                slot.close()
                raise _unavailable(self._path, error) from None

    def _check_files(self, *slots: "_Slot") -> None:
        """Closes nothing: a connection may hold the only way to a deleted log's writes."""
        if not files.are_in_place(self._database):
            raise files.files_lost()
        for slot in slots:
            # The log rightly goes with the last connection, which its thread may be closing now.
            if (log := slot.log) and not files.are_in_place(log) and slot.log is log:
                raise files.files_lost()

    def _new_slot(self) -> "_Slot":
        with _registry_lock:
            for ended in self._slots.keys() - threading.enumerate():
                self._slots.pop(ended).close()
            slot = self._slots[threading.current_thread()] = _Slot()
            _all_slots.add(slot)
            return slot

    def _connect(self, slot: "_Slot") -> sqlite3.Connection:
        if slot.connection is None:
            # A connection to one file of a database and another's log would corrupt it.
            self._check_files(*self._slots.copy().values())
            slot.connection = sqlite3.connect(
                # A file that has gone is a failure, and no reason to start an empty one.
                f"{self._path.as_uri()}?mode=rw",
                uri=True,
                timeout=self._deadline_sec,
                isolation_level=None,
                check_same_thread=False,
            )
            slot.connection.create_function(LOCK_OUT_FUNCTION, 0, lambda: None)
            slot.connection.executescript(
                f"""
                PRAGMA synchronous = FULL;
                PRAGMA fullfsync = ON;  -- On macOS, a plain fsync leaves data in the drive.
                PRAGMA temp_store = MEMORY;
                PRAGMA cache_size = -{CACHE_KIB};
                PRAGMA journal_size_limit = {LOG_SIZE_AT_REST_BYTES};
                """
            )
            self._database = self._database or files.identify([str(self._path)])
            slot.log = files.identify(f"{self._path}{suffix}" for suffix in files.LOG_SUFFIXES)
        return slot.connection


def _set_patience(connection: sqlite3.Connection, duration_sec: float) -> None:
    connection.execute(f"PRAGMA busy_timeout = {round(duration_sec * 1000)}")


def _unavailable(path: Path, error: sqlite3.Error | OSError) -> StoreUnavailable:
    if fault := files.disk_fault(path, error):
        return fault
    code = getattr(error, "sqlite_errorcode", None)
    # SQLite's own messages are fixed. Those of Python's wrapper have no code, and can quote data.
    cause = error if code or isinstance(error, OSError) else type(error).__name__
    kind = NotADatabase if code == sqlite3.SQLITE_NOTADB else StoreUnavailable
    return kind(f"SQLite at {path}: {cause}")


class _Slot:
    """One thread's connection. Another thread may close it, but only while holding `in_use`."""

    def __init__(self) -> None:
        self.in_use = threading.Lock()
        self.connection: sqlite3.Connection | None = None
        self.log: files.Identities = {}
        """The write-ahead log and its index, as the connection has them open."""

    def close(self) -> None:
        self.log = {}
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.close()

    # A connection is in a reference cycle. Left to the collector, it could be open at a fork.
    __del__ = close


_registry_lock = threading.Lock()
_all_slots: weakref.WeakSet[_Slot] = weakref.WeakSet()


def _close_all_and_hold() -> None:
    _registry_lock.acquire()
    for slot in _all_slots:
        slot.in_use.acquire()
        slot.close()


def _release_all() -> None:
    for slot in _all_slots:
        slot.in_use.release()
    _registry_lock.release()


os.register_at_fork(
    before=_close_all_and_hold, after_in_parent=_release_all, after_in_child=_release_all
)
