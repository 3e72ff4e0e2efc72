"""Choosing a store by its URL. A driver is imported only when it is chosen."""

from pathlib import Path

from agentcron.core.errors import CannotStart
from agentcron.core.ports.store import Store

SQLITE_PREFIX = "sqlite:///"
MEMORY_URL = "memory://"


def open_store(url: str) -> Store:
    if path := sqlite_path(url):
        from agentcron.adapters.storage.sqlite import SqliteStore

        return SqliteStore(path)
    if url.strip().lower() == MEMORY_URL:
        from agentcron.adapters.storage.memory import MemoryStore

        return MemoryStore()
    scheme, separator, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if separator and scheme in ("redis", "rediss"):
        from agentcron.adapters.storage.redis import RedisStore

        return RedisStore(f"{scheme}://{rest}")
    if separator and scheme in ("postgresql", "postgres"):
        return _open_postgres(f"{scheme}://{rest}")
    # No part of the URL is quoted: in a mistyped one, any part could be the password.
    raise CannotStart(
        "AGENTCRON_STORE is not a store's URL. Use sqlite:///relative/path.db (three slashes), "
        "sqlite:////absolute/path.db (four) or memory://, with no ?options; "
        "or redis://host:6379/0, or postgresql://user:password@host/database."
    )


def sqlite_path(url: str) -> Path | None:
    """The file that an SQLite URL names, or None for any other text."""
    url = url.strip()
    prefix, path = url[: len(SQLITE_PREFIX)], url[len(SQLITE_PREFIX) :]
    # Other libraries give these a meaning, so whoever wrote one did not mean a file of that name.
    if prefix.lower() != SQLITE_PREFIX or path in ("", ":memory:") or "?" in path:
        return None
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def _open_postgres(url: str) -> Store:
    try:
        from agentcron.adapters.storage.postgres import PostgresStore
    except ImportError:
        raise CannotStart(
            "A PostgreSQL store needs the driver psycopg: pip install 'agentcron[postgres]'."
        ) from None
    return PostgresStore(url)
