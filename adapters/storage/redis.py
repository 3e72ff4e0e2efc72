"""A store in one Redis database, shared by any number of processes and machines."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import msgpack

from agentcron.adapters.storage import redis_scripts as scripts
from agentcron.adapters.storage.pool import Pool
from agentcron.adapters.storage.redis_connection import Connector, RedisConnection
from agentcron.adapters.storage.redis_errors import explain
from agentcron.adapters.storage.redis_settings import durability, server_settings
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, Key, Record, Tally

SCHEMA_KEY = f"{scripts.PREFIX}schema"
SCHEMA_VERSION = 2
DUMP_PAGE_ROWS = 200
NO_LIMIT = -1

Row = list[Any]


class RedisStore:
    """Raises `CannotStart` if `url` cannot hold the store, and `StoreUnavailable` if not now."""

    def __init__(self, url: str, *, deadline_ms: int = 5000, allow_unsafe: bool = False) -> None:
        self._pool = Pool(Connector(url).connect, explain, deadline_ms)
        with self._pool.opening(), self._pool.connection() as connection:
            settings = server_settings(connection)
            durability(settings, connection.replicas).enforce(allow_unsafe=allow_unsafe)
            _prepare(connection)

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        rows = self._run(scripts.GET, list(map(_id, keys)))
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
        low, high = _between(partition, after, before)
        span = ("ZREVRANGEBYLEX", high, low) if reverse else ("ZRANGEBYLEX", low, high)
        return list(map(_record, self._run(scripts.SCAN, *span, limit)))

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        if not changes:
            return []
        applied: list[bool] = self._run(scripts.COMMIT, *_batch(changes))
        return applied

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        rows = self._run(scripts.CLAIM, due_by_ms, until_ms, limit, list(skip_lanes))
        return list(map(_record, rows))

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        return list(map(_record, self._run(scripts.UPCOMING, limit, list(skip_lanes))))

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        rows = self._run(scripts.READ_TALLIES, *_between(partition, after, before), NO_LIMIT, False)
        return {_key(joined): int(amount) for joined, amount, _ in rows}

    def sweep(self, *, now_ms: int, limit: int) -> int:
        return int(self._run(scripts.SWEEP, now_ms, limit))

    def dump(self) -> Iterator[Record | Tally]:
        size = DUMP_PAGE_ROWS
        records = _pages(lambda low: self._run(scripts.SCAN, "ZRANGEBYLEX", low, "+", size))
        tallies = _pages(lambda low: self._run(scripts.READ_TALLIES, low, "+", size, True))
        yield from map(_record, records)
        for joined, amount, expiry in tallies:
            yield Tally(_key(joined), int(amount), int(float(expiry)) if expiry else None)

    def close(self) -> None:
        self._pool.close()

    def lock_out_older_releases(self) -> None:
        self._run(scripts.LOCK_OUT, SCHEMA_KEY, SCHEMA_VERSION)

    def _run(self, script: bytes, *arguments: object) -> Any:
        # Sending the script each time costs microseconds, and a restart leaves nothing to reload.
        with self._pool.connection() as connection:
            reply = connection.call_confirmed("EVAL", script, 0, msgpack.encode(arguments))
            return msgpack.decode(reply)


def _prepare(connection: RedisConnection) -> None:
    # Reading first lets a process start on a full server, and sweep it.
    if connection.call("GET", SCHEMA_KEY) is None:
        connection.call("SET", SCHEMA_KEY, SCHEMA_VERSION, "NX")
    if (version := int(connection.call_confirmed("GET", SCHEMA_KEY))) > SCHEMA_VERSION:
        raise CannotStart(
            f"The Redis store has schema version {version}, and this agentcron reads up to "
            f"{SCHEMA_VERSION}. Upgrade agentcron, or restore a backup from before the upgrade."
        )


def _batch(changes: Sequence[Change]) -> tuple[list[object], list[str], list[str]]:
    """The arguments of the commit script. Changes share tallies, so those go by number."""
    rows: list[object] = []
    keys: set[Key] = set()
    numbers: dict[Key, int] = {}
    for expect, put, delete, add in changes:
        keys.update(expect, delete, [record.key for record in put])
        # A Lua table cannot hold nil as a value of its own, so false stands for None.
        versions = {_id(key): False if v is None else v for key, v in expect.items()}
        flat: list[int | None] = []
        for key, amount, expires_at_ms, ceiling in add:
            flat += numbers.setdefault(key, len(numbers) + 1), amount, expires_at_ms, ceiling
        rows.append((versions, put, delete, flat, len(flat)))
    return rows, list(map(_id, keys)), list(map(_id, numbers))


def _pages(read_from: Callable[[str], list[Row]]) -> Iterator[Row]:
    rows = read_from("-")
    while rows:
        yield from rows
        rows = read_from(f"({rows[-1][0]}")


def _between(partition: str, after: str | None, before: str | None) -> tuple[str, str]:
    return (
        f"[{partition}\0" if after is None else f"({partition}\0{after}",
        f"({partition}\1" if before is None else f"({partition}\0{before}",
    )


_id = "\0".join


def _key(joined: str) -> Key:
    partition, _, sort_key = joined.partition("\0")
    return partition, sort_key


def _record(row: Row) -> Record:
    joined, version, body, wake_at_ms, lane, expires_at_ms = row
    return Record(
        _key(joined),
        version,
        body,
        None if wake_at_ms is False else wake_at_ms,
        lane,
        None if expires_at_ms is False else expires_at_ms,
    )
