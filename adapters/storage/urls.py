"""Choosing a store by its URL. A driver is imported only when it is chosen."""

from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Store

SQLITE_PREFIX = "sqlite:///"
MEMORY_URL = "memory://"

Kind = Literal["memory", "sqlite", "redis", "postgres"]
_SERVERS: dict[str, Kind] = {
    "redis": "redis",
    "rediss": "redis",
    "redis+sentinel": "redis",
    "rediss+sentinel": "redis",
    "postgresql": "postgres",
    "postgres": "postgres",
}


class Location(NamedTuple):
    kind: Kind
    address: str
    """A file's path, or a server's URL as its driver takes it."""


def locate(url: str) -> Location:
    """Refuses what is no store's URL, or one whose driver is not installed."""
    if path := sqlite_path(url):
        return Location("sqlite", str(path))
    if url.strip().lower() == MEMORY_URL:
        return Location("memory", "")
    scheme, separator, rest = url.strip().partition("://")
    if separator and (kind := _SERVERS.get(scheme.lower())):
        if kind == "postgres":
            _require_psycopg()
        return Location(kind, f"{scheme.lower()}://{rest}")
    # No part of the URL is quoted: in a mistyped one, any part could be the password.
    raise CannotStart(
        "AGENTCRON_STORE is not a store's URL. Use sqlite:///relative/path.db (three slashes), "
        "sqlite:////absolute/path.db (four) or memory://, with no ?options; "
        "or redis://host:6379/0, redis+sentinel://host1:26379,host2:26379/name/0 "
        "or postgresql://user:password@host/database."
    )


def open_store(url: str, *, allow_unsafe: bool = False) -> Store:
    """Refuses a server whose settings can lose a write, unless `allow_unsafe`."""
    kind, address = locate(url)
    match kind:
        case "sqlite":
            from agentcron.adapters.storage.sqlite import SqliteStore

            return SqliteStore(Path(address))
        case "redis":
            from agentcron.adapters.storage.redis import RedisStore

            return RedisStore(address, allow_unsafe=allow_unsafe)
        case "postgres":
            from agentcron.adapters.storage.postgres import PostgresStore

            return PostgresStore(address, allow_unsafe=allow_unsafe)
        case "memory":
            from agentcron.adapters.storage.memory import MemoryStore

            return MemoryStore()


def sqlite_path(url: str) -> Path | None:
    """The file that an SQLite URL names, or None for any other text."""
    url = url.strip()
    prefix, path = url[: len(SQLITE_PREFIX)], url[len(SQLITE_PREFIX) :]
    # Other libraries give these a meaning, so whoever wrote one did not mean a file of that name.
    if prefix.lower() != SQLITE_PREFIX or path in ("", ":memory:") or "?" in path:
        return None
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def _require_psycopg() -> None:
    try:
        import_module("agentcron.adapters.storage.postgres")
    except ImportError:
        raise CannotStart(
            "A PostgreSQL store needs the driver psycopg: pip install 'agentcron[postgres]'."
        ) from None
