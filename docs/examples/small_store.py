"""A store in one JSON file, which every call reads whole. It is right, and it is slow."""

import fcntl
import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

from agentcron.ports import Record, StoreUnavailable, Tally

DEADLINE_SEC = 10


class SmallStore:
    def __init__(self, path):
        self._path = Path(path).resolve()

    def get(self, keys):
        with self._open() as (records, _):
            return {key: records[key] for key in keys if key in records}

    def scan(self, partition, *, after=None, before=None, limit, reverse=False):
        with self._open() as (records, _):
            keys = sorted(_between(records, partition, after, before), reverse=reverse)
            return [records[key] for key in keys[:limit]]

    def tallies(self, partition, *, after=None, before=None):
        with self._open() as (_, tallies):
            return {key: tallies[key].amount for key in _between(tallies, partition, after, before)}

    def commit(self, changes):
        with self._open() as (records, tallies):
            return [_apply(change, records, tallies) for change in changes]

    def upcoming(self, *, limit, skip_lanes=()):
        with self._open() as (records, _):
            return _earliest(records, limit, skip_lanes)

    def claim(self, *, due_by_ms, until_ms, limit, skip_lanes=()):
        with self._open() as (records, _):
            due = [r for r in _earliest(records, limit, skip_lanes) if r.wake_at_ms <= due_by_ms]
            records.update({record.key: record._replace(wake_at_ms=until_ms) for record in due})
            return due

    def sweep(self, *, now_ms, limit):
        with self._open() as tables:
            expired = [
                (table, key)
                for table in tables
                for key, row in table.items()
                if row.expires_at_ms is not None and row.expires_at_ms <= now_ms
            ][:limit]
            for table, key in expired:
                del table[key]
            return len(expired)

    def dump(self):
        with self._open() as (records, tallies):
            return iter([*records.values(), *tallies.values()])

    def close(self):
        """Nothing stays open between calls."""

    @contextmanager
    def _open(self):
        """Gives one caller at a time the records and the tallies, and saves what it changed."""
        try:
            with _locked(Path(f"{self._path}.lock")):
                saved = self._path.read_bytes() if self._path.exists() else b"[[], []]"
                records, tallies = json.loads(saved)
                tables = (
                    {tuple(key): Record(tuple(key), *rest) for key, *rest in records},
                    {tuple(key): Tally(tuple(key), *rest) for key, *rest in tallies},
                )
                yield tables
                changed = json.dumps([list(table.values()) for table in tables]).encode()
                if changed != saved:
                    _replace_durably(self._path, changed)
        except (OSError, json.JSONDecodeError) as error:
            raise StoreUnavailable(str(error)) from error


def _apply(change, records, tallies):
    """Checks everything before it writes anything."""
    for key, version in change.expect.items():
        if (records[key].version if key in records else None) != version:
            return False
    totals = {}
    for key, amount, expires_at_ms, ceiling in change.add:
        total = amount + (tallies[key].amount if key in tallies else 0)
        if ceiling is not None and total > ceiling:
            return False
        totals[key] = Tally(key, total, expires_at_ms)
    tallies.update(totals)
    records.update({record.key: record for record in change.put})
    for key in change.delete:
        records.pop(key, None)
    return True


def _between(keys, partition, after, before):
    """Python orders text by code point, which is the order of its UTF-8 bytes."""
    return [
        key
        for key in keys
        if key[0] == partition
        and (after is None or after < key[1])
        and (before is None or key[1] < before)
    ]


def _earliest(records, limit, skip_lanes):
    waking = [r for r in records.values() if r.wake_at_ms is not None and r.lane not in skip_lanes]
    return sorted(waking, key=lambda record: record.wake_at_ms)[:limit]


@contextmanager
def _locked(path):
    """Each call opens the file anew, so the lock holds between threads as between processes."""
    deadline_sec = time.monotonic() + DEADLINE_SEC
    with path.open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline_sec:
                    raise TimeoutError("another caller held the lock past the deadline") from None
                time.sleep(0.001)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)


def _replace_durably(path, content):
    draft = Path(f"{path}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
