"""A store in this process's memory, for tests and simulations. A forked child gets a copy."""

import heapq
import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Generic, TypeVar

from sortedcontainers import SortedList

from agentcron.adapters.storage.batch import capped_keys, expected_keys, judge
from agentcron.core.ports.store import Change, Key, Record, Tally

Row = TypeVar("Row", Record, Tally)

# Held across a fork, so that a child never inherits a store in the middle of a call.
_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class MemoryStore:
    def __init__(self) -> None:
        self._records: _Table[Record] = _Table()
        self._tallies: _Table[Tally] = _Table()
        self._wakes_by_lane: dict[str, SortedList[tuple[int, Key]]] = {}

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        with _lock:
            return {record.key: record for record in self._records.among(keys)}

    def scan(
        self,
        partition: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int,
        reverse: bool = False,
    ) -> Sequence[Record]:
        with _lock:
            return list(islice(self._records.between(partition, after, before, reverse), limit))

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        with _lock:
            versions = {row.key: row.version for row in self._records.among(expected_keys(changes))}
            totals = {row.key: row.amount for row in self._tallies.among(capped_keys(changes))}
            verdict = judge(changes, versions, totals)
            for key in verdict.delete:
                self._delete(key)
            for record in verdict.put:
                self._put(record)
            for key, amount, expires_at_ms, _ in verdict.add:
                old = self._tallies.rows.get(key)
                self._tallies.put(Tally(key, amount + (old.amount if old else 0), expires_at_ms))
            return verdict.applied

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        with _lock:
            due = takewhile(lambda wake: wake[0] <= due_by_ms, self._wakes(skip_lanes))
            claimed = [self._records.rows[key] for _, key in islice(due, limit)]
            for record in claimed:
                self._put(record._replace(wake_at_ms=until_ms))
            return claimed

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        with _lock:
            return [self._records.rows[key] for _, key in islice(self._wakes(skip_lanes), limit)]

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        with _lock:
            return {row.key: row.amount for row in self._tallies.between(partition, after, before)}

    def sweep(self, *, now_ms: int, limit: int) -> int:
        with _lock:
            records = self._records.expired(now_ms, limit)
            tallies = self._tallies.expired(now_ms, limit - len(records))
            for key in records:
                self._delete(key)
            for key in tallies:
                self._tallies.delete(key)
            return len(records) + len(tallies)

    def dump(self) -> Iterator[Record | Tally]:
        with _lock:
            return iter([*self._records.rows.values(), *self._tallies.rows.values()])

    def close(self) -> None:
        """There is no connection to release, and the data stays."""

    def _wakes(self, skip_lanes: Collection[str]) -> Iterator[tuple[int, Key]]:
        lanes = (wakes for lane, wakes in self._wakes_by_lane.items() if lane not in skip_lanes)
        return iter(heapq.merge(*lanes))

    def _put(self, record: Record) -> None:
        self._forget_wake(record.key)
        self._records.put(record)
        if record.wake_at_ms is not None:
            if record.lane not in self._wakes_by_lane:
                self._wakes_by_lane[record.lane] = SortedList()
            self._wakes_by_lane[record.lane].add((record.wake_at_ms, record.key))

    def _delete(self, key: Key) -> None:
        self._forget_wake(key)
        self._records.delete(key)

    def _forget_wake(self, key: Key) -> None:
        old = self._records.rows.get(key)
        if old and old.wake_at_ms is not None:
            self._wakes_by_lane[old.lane].remove((old.wake_at_ms, key))
            if not self._wakes_by_lane[old.lane]:
                del self._wakes_by_lane[old.lane]


class _Table(Generic[Row]):
    """Rows by key, in key order and in order of expiry. Code points sort as UTF-8 bytes do."""

    def __init__(self) -> None:
        self.rows: dict[Key, Row] = {}
        self._keys: SortedList[Key] = SortedList()
        self._expiries: SortedList[tuple[int, Key]] = SortedList()

    def among(self, keys: Collection[Key]) -> list[Row]:
        return [self.rows[key] for key in keys if key in self.rows]

    def between(
        self, partition: str, after: str | None, before: str | None, reverse: bool = False
    ) -> Iterator[Row]:
        low = (partition, after or "")
        high = (partition + "\0", "") if before is None else (partition, before)
        keys = self._keys.irange(low, high, inclusive=(after is None, False), reverse=reverse)
        return (self.rows[key] for key in keys)

    def expired(self, now_ms: int, limit: int) -> list[Key]:
        expired = takewhile(lambda expiry: expiry[0] <= now_ms, self._expiries)
        return [key for _, key in islice(expired, limit)]

    def put(self, row: Row) -> None:
        old = self.rows.get(row.key)
        self.rows[row.key] = row
        if old is None:
            self._keys.add(row.key)
        self._move_expiry(row.key, old.expires_at_ms if old else None, row.expires_at_ms)

    def delete(self, key: Key) -> None:
        if old := self.rows.pop(key, None):
            self._keys.remove(key)
            self._move_expiry(key, old.expires_at_ms, None)

    def _move_expiry(self, key: Key, from_ms: int | None, to_ms: int | None) -> None:
        if from_ms == to_ms:
            return
        if from_ms is not None:
            self._expiries.remove((from_ms, key))
        if to_ms is not None:
            self._expiries.add((to_ms, key))
