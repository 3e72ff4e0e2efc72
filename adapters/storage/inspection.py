"""Looking at a store without opening it, since opening a new one sets it up."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agentcron.adapters.storage.durability import Durability
from agentcron.adapters.storage.urls import locate, open_store, sqlite_path
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store

DEADLINE_MS = 5000


class Inspection(NamedTuple):
    kind: str
    is_set_up: bool
    """If so, `open_as_found` writes nothing."""
    durability: Durability
    clock_ahead_ms: int | None = None
    """How far the server's clock is ahead of ours. None if there is no server, or it won't say."""


def inspect_store(url: str, clock: Clock) -> Inspection:
    """Raises as opening the store would, or as a write would if there is no room for one."""
    kind, address = locate(url)
    match kind:
        case "sqlite":
            from agentcron.adapters.storage.sqlite_inspection import inspect_sqlite

            return inspect_sqlite(Path(address).resolve())
        case "redis":
            from agentcron.adapters.storage.redis_inspection import RedisInspector

            return RedisInspector(address).inspect(clock)
        case "postgres":
            from agentcron.adapters.storage.postgres_inspection import PostgresInspector

            return PostgresInspector(address).inspect(clock)
        case "memory":
            raise CannotStart("A memory:// store keeps nothing. Use sqlite:///agentcron.db.")


def open_as_found(url: str) -> Store:
    """For reading a store that is set up."""
    if path := sqlite_path(url):
        from agentcron.adapters.storage.sqlite_inspection import SqliteAsFound

        return SqliteAsFound(path.resolve())
    return open_store(url, allow_unsafe=True)


def clock_ahead_ms(clock: Clock, ask_server_ms: Callable[[], int]) -> int:
    """The least that is certain, so that a slow round trip does not pass for skew."""
    asked_ms, server_ms, answered_ms = clock.now_ms(), ask_server_ms(), clock.now_ms()
    return max(0, server_ms - answered_ms) + min(0, server_ms - asked_ms)
