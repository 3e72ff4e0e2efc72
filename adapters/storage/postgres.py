"""A store in one PostgreSQL database, shared by any number of processes and machines."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
from psycopg import ClientCursor
from psycopg.types.json import Jsonb

from agentcron.adapters.storage.durability import Durability
from agentcron.adapters.storage.pool import Pool
from agentcron.adapters.storage.postgres_connection import check_url, explain
from agentcron.adapters.storage.postgres_guess import Guess
from agentcron.adapters.storage.postgres_locks import lock_steps
from agentcron.adapters.storage.postgres_routines import BY_INDEX
from agentcron.adapters.storage.postgres_schema import SCHEMA_VERSION, migrate, prepare
from agentcron.adapters.storage.postgres_standby import confirming, open_confirmed
from agentcron.core.ports.store import Change, Key, Record, Tally

END_OF_TIME_MS = 2**63 - 1
DUMP_PAGE_ROWS = 200

# A row with no version is a blank, which is only there to be locked.
RECORDS = "SELECT * FROM agentcron.records WHERE version IS NOT NULL AND {}"
PAGE = f"ORDER BY partition, sort_key LIMIT {DUMP_PAGE_ROWS}"
PAGE_OF_TALLIES = f"""
    SELECT * FROM (
        SELECT DISTINCT partition, sort_key
        FROM (SELECT * FROM agentcron.tallies WHERE {{}} {PAGE}) AS slots
    ) AS page, LATERAL (
        SELECT sum(amount), CASE WHEN every(expires_at_ms IS NOT NULL) THEN max(expires_at_ms) END
        FROM agentcron.tallies WHERE partition = page.partition AND sort_key = page.sort_key
    ) AS whole {PAGE}
"""
GET = f"""
    SELECT found.* FROM jsonb_array_elements(%s) AS k, LATERAL (
        {RECORDS.format("partition = k->>0 AND sort_key = k->>1")} LIMIT 1
    ) AS found
"""
WRITE = """
    CALL agentcron.write(
        version_guards => %s, total_guards => %s, steps => %s, heads => %s, adds => %s,
        bodies => %b, versions => %s, totals => NULL
    )
"""
UPCOMING = """
    SELECT * FROM agentcron.records
    WHERE ctid = ANY (ARRAY(SELECT unnest(agentcron.earliest(%s, %s, %s)))) ORDER BY wake_at_ms
"""
RISKS_IF_OFF = {
    "fsync": "PostgreSQL answers before a write is on disk. Set fsync to on.",
    "full_page_writes": "A power cut can corrupt PostgreSQL's pages. Set full_page_writes to on.",
}

Row = Sequence[Any]
Parameters = Row | Mapping[str, object]


class PostgresStore:
    """Raises `CannotStart` if `url` cannot hold the store, and `StoreUnavailable` if not now."""

    def __init__(self, url: str, *, deadline_ms: int = 5000, allow_unsafe: bool = False) -> None:
        check_url(url)
        self._deadline_ms = deadline_ms
        self._pool = Pool(partial(open_confirmed, url, deadline_ms), explain, deadline_ms)
        with self._pool.opening():
            self._durability().enforce(allow_unsafe=allow_unsafe)
            with self._pool.connection() as connection:
                self._schema_version = prepare(connection, deadline_ms)

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        rows = self._read(GET, [_json(list(keys))])
        return {record.key: record for record in map(_record, rows)}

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
            f"{RECORDS.format(_between(after, before))} "
            f"ORDER BY sort_key {'DESC' if reverse else 'ASC'} LIMIT %(limit)s",
            {"partition": partition, "after": after, "before": before, "limit": limit},
        )
        return list(map(_record, rows))

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        if not changes:
            return []
        self.lock_out_older_releases()
        guess = Guess(changes)
        with self._pool.connection() as connection:
            while True:  # Until the deadline.
                applied, put, delete, add = guess.verdict()
                # A deletion travels as a record with no version.
                rows = sorted([*put, *((key, None, "", None, "", None) for key in delete)])
                lists = (
                    guess.version_guards(),
                    guess.total_guards(applied),
                    lock_steps(changes, [row[0] for row in rows]),
                    [(*row[0], row[1], *row[3:]) for row in rows],
                    [(*tally.key, *tally[1:3], tally.key in guess.capped) for tally in add],
                )
                [(versions, totals)] = connection.execute(
                    WRITE, [*map(_json, lists), [row[2] for row in rows], str(self._deadline_ms)]
                )
                if not versions and not totals:
                    return applied
                guess.correct(versions or (), totals or ())

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        self.lock_out_older_releases()
        [(heads, bodies)] = self._run(
            "CALL agentcron.claim(%s, %s, %s, %s, %s, NULL)",
            [due_by_ms, until_ms, limit, list(skip_lanes), str(self._deadline_ms)],
        )
        pairs = zip(heads or (), bodies or (), strict=True)
        claimed = [_record([*head[:3], body, *head[3:]]) for head, body in pairs]
        return sorted(claimed, key=attrgetter("wake_at_ms"))

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        return list(map(_record, self._read(UPCOMING, [END_OF_TIME_MS, limit, list(skip_lanes)])))

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        rows = self._read(
            "SELECT sort_key, sum(amount) FROM agentcron.tallies "
            f"WHERE {_between(after, before)} GROUP BY sort_key",
            {"partition": partition, "after": after, "before": before},
        )
        return {(partition, sort_key): int(amount) for sort_key, amount in rows}

    def sweep(self, *, now_ms: int, limit: int) -> int:
        self.lock_out_older_releases()
        [(count,)] = self._run(
            "CALL agentcron.sweep(%s, %s, %s)", [now_ms, limit, self._deadline_ms]
        )
        return int(count)

    def dump(self) -> Iterator[Record | Tally]:
        yield from map(_record, self._pages(f"{RECORDS} {PAGE}"))
        for partition, sort_key, amount, expires_at_ms in self._pages(PAGE_OF_TALLIES):
            yield Tally((partition, sort_key), int(amount), expires_at_ms)

    def close(self) -> None:
        self._pool.close()

    def lock_out_older_releases(self) -> None:
        """Every write begins here. Until the first, an older store is read as it is."""
        if self._schema_version < SCHEMA_VERSION:
            with self._pool.connection() as connection:
                migrate(connection, self._deadline_ms)
            self._schema_version = SCHEMA_VERSION

    def _durability(self) -> Durability:
        """synchronous_commit is no risk, since each write turns it on for itself."""
        unsafe = [
            risk
            for setting, risk in RISKS_IF_OFF.items()
            if self._run("SELECT current_setting(%s)", [setting]) == [("off",)]
        ]
        return Durability(unsafe)

    def _read(self, query: str, parameters: Parameters) -> Sequence[Row]:
        """Sent as one text, the statements share a round trip, a transaction and its settings."""
        with self._pool.connection() as connection:
            cursor = ClientCursor(connection)
            cursor.execute(f"{self._before_each_read()}; {query}", parameters)
            return cursor.set_result(-1).fetchall()

    def _before_each_read(self) -> str:
        timeout = f"set_config('statement_timeout', '{self._deadline_ms}', true)"
        return f"{confirming(self._deadline_ms)}, {BY_INDEX}, {timeout}"

    def _run(self, query: str, parameters: Parameters) -> Sequence[Row]:
        with self._pool.connection() as connection:
            return connection.execute(query, parameters, binary=True).fetchall()

    def _pages(self, select: str) -> Iterator[Row]:
        rows = self._read(select.format("true"), ())
        while rows:
            yield from rows
            rows = self._read(select.format("(partition, sort_key) > (%s, %s)"), rows[-1][:2])


def _between(after: str | None, before: str | None) -> str:
    return (
        "partition = %(partition)s"
        + ("" if after is None else " AND sort_key > %(after)s")
        + ("" if before is None else " AND sort_key < %(before)s")
    )


def _json(rows: object) -> Jsonb:
    return Jsonb(rows, dumps=msgspec.json.encode)


def _record(row: Row) -> Record:
    return Record((row[0], row[1]), *row[2:])
