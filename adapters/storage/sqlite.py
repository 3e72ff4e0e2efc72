"""The default store: one SQLite file, shared by any number of processes on one machine."""

import json
import logging
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from agentcron.adapters.storage import sqlite_queries as sql
from agentcron.adapters.storage.batch import capped_keys, expected_keys, judge
from agentcron.adapters.storage.sqlite_connections import Connections
from agentcron.adapters.storage.sqlite_schema import lock_out_older_releases, prepare
from agentcron.core.ports.store import Change, Key, Record, Tally

END_OF_TIME_MS = 2**63 - 1
DUMP_PAGE_ROWS = 200

Row = tuple[Any, ...]

log = logging.getLogger(__name__)


class SqliteStore:
    """Raises `CannotStart` if `path` cannot hold the store, and `StoreUnavailable` if not now."""

    def __init__(self, path: str | os.PathLike[str], *, deadline_ms: int = 5000) -> None:
        # Every name for the file must lead to the same lock files.
        real_path = Path(path).resolve()
        self._connections = Connections(real_path, deadline_ms)
        try:
            prepare(real_path, self._connections)
        finally:
            self.close()

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        return {row[:2]: _record(row) for row in self._read(sql.GET, [_json(keys)])}

    def scan(
        self,
        partition: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int,
        reverse: bool = False,
    ) -> Sequence[Record]:
        rows = self._read(
            f"SELECT {sql.RECORD} FROM records WHERE {sql.between(after, before)} "
            f"ORDER BY sort_key {'DESC' if reverse else 'ASC'} LIMIT :limit",
            {"partition": partition, "after": after, "before": before, "limit": limit},
        )
        return [_record(row) for row in rows]

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        if not changes:
            return []
        # Written keys are read too, to learn which lanes they leave.
        keys = expected_keys(changes)
        keys.update(record.key for change in changes for record in change.put)
        keys.update(key for change in changes for key in change.delete)
        wanted, capped = _json(keys), _json(capped_keys(changes))

        with self._connections.writing() as db:
            stored = db.execute(sql.GET_VERSIONS, [wanted]).fetchall()
            totals = {row[:2]: row[2] for row in db.execute(sql.GET_TOTALS, [capped])}
            verdict = judge(changes, {row[:2]: row[2] for row in stored}, totals)
            db.executemany(sql.DELETE, verdict.delete)
            db.executemany(sql.PUT, [record.key + record[1:] for record in verdict.put])
            db.executemany(sql.ADD, [tally.key + tally[1:3] for tally in verdict.add])
            if verdict.put or verdict.delete:
                left = {lane for _, _, _, wake_at_ms, lane in stored if wake_at_ms is not None}
                joined = {record.lane for record in verdict.put if record.wake_at_ms is not None}
                _refresh_lanes(db, left | joined)
        return verdict.applied

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        wanted = {"due_by_ms": due_by_ms, "limit": limit, "skip": _json(skip_lanes)}
        # Most claims find nothing, and need not wait for a turn to write.
        if not self._read(sql.EARLIEST, wanted | {"limit": 1}):
            return []
        with self._connections.writing(durable=False) as db:
            claimed = [_record(row) for row in db.execute(sql.EARLIEST, wanted)]
            db.executemany(sql.SET_WAKE, [(until_ms, *record.key) for record in claimed])
            _refresh_lanes(db, {record.lane for record in claimed})
        return claimed

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        wanted = {"due_by_ms": END_OF_TIME_MS, "limit": limit, "skip": _json(skip_lanes)}
        return [_record(row) for row in self._read(sql.EARLIEST, wanted)]

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        rows = self._read(
            f"SELECT sort_key, amount FROM tallies WHERE {sql.between(after, before)}",
            {"partition": partition, "after": after, "before": before},
        )
        return {(partition, sort_key): amount for sort_key, amount in rows}

    def sweep(self, *, now_ms: int, limit: int) -> int:
        with self._connections.writing() as db:
            records = db.execute(sql.EXPIRED_RECORDS, [now_ms, limit]).fetchall()
            db.executemany(sql.DELETE_BY_ID, [row[:1] for row in records])
            _refresh_lanes(db, {lane for _, wake_at_ms, lane in records if wake_at_ms is not None})
            tallies = db.execute(sql.DELETE_EXPIRED_TALLIES, [now_ms, limit - len(records)])
            return len(records) + tallies.rowcount

    def dump(self) -> Iterator[Record | Tally]:
        for row in self._pages(f"SELECT {sql.RECORD} FROM records"):
            yield _record(row)
        for row in self._pages(f"SELECT {sql.TALLY} FROM tallies"):
            yield Tally(row[:2], *row[2:])

    def close(self) -> None:
        self._connections.close()

    def lock_out_older_releases(self) -> None:
        lock_out_older_releases(self._connections)

    def erase_freed_space(self) -> None:
        """Rebuild the file and empty its log, since both keep bytes that were overwritten."""
        with self._connections.maintaining() as db:
            db.execute("PRAGMA temp_store = FILE")  # VACUUM makes a whole copy there.
            db.execute("VACUUM")
            is_being_read, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_being_read:
            advice = "Another program is reading it. Later, run PRAGMA wal_checkpoint(TRUNCATE)."
            log.warning("old text is left in the database", extra={"fields": {"advice": advice}})

    def _read(self, query: str, parameters: Sequence[object] | Mapping[str, object]) -> list[Row]:
        with self._connections.reading() as db:
            return db.execute(query, parameters).fetchall()

    def _pages(self, select: str) -> Iterator[Row]:
        """Holds no cursor between pages: an open one would stop the log from being recycled."""
        page = f"ORDER BY partition, sort_key LIMIT {DUMP_PAGE_ROWS}"
        rows = self._read(f"{select} {page}", ())
        while rows:
            yield from rows
            rows = self._read(f"{select} WHERE (partition, sort_key) > (?, ?) {page}", rows[-1][:2])


def _refresh_lanes(db: sqlite3.Connection, lanes: Collection[str]) -> None:
    if lanes:
        wanted = [_json(lanes)]
        db.execute(sql.FORGET_LANES, wanted)
        db.execute(sql.RECORD_LANES, wanted)


def _record(row: Row) -> Record:
    return Record(row[:2], *row[2:])


def _json(items: Iterable[Key | str]) -> str:
    return json.dumps(list(items), ensure_ascii=False)
