"""The tables, and the checks that a file is fit to hold them."""

import os
import sqlite3
from pathlib import Path

from sqlite_utils import Database

from agentcron.adapters.storage.sqlite_connections import (
    LOCK_OUT_FUNCTION,
    Connections,
    NotADatabase,
)
from agentcron.adapters.storage.sqlite_lock import OWNER_ONLY
from agentcron.core.base.errors import CannotStart

APPLICATION_ID = int.from_bytes(b"acrn")
SCHEMA_VERSION = 2
PAGE_BYTES = 8192
"""A job with an open run fills half of SQLite's usual page, so each dispatch would split one."""

SCHEMA = f"""
BEGIN IMMEDIATE;

-- The body comes last, so that the other columns can be read without its overflow pages.
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    partition TEXT NOT NULL,
    sort_key TEXT NOT NULL,
    version TEXT NOT NULL,
    wake_at_ms INTEGER,
    lane TEXT NOT NULL,
    expires_at_ms INTEGER,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX records_by_key ON records (partition, sort_key);
CREATE INDEX records_by_wake ON records (lane, wake_at_ms) WHERE wake_at_ms IS NOT NULL;
CREATE INDEX records_by_expiry ON records (expires_at_ms) WHERE expires_at_ms IS NOT NULL;

-- The earliest wake time in each lane: passing over a lane costs one row, whatever its backlog.
CREATE TABLE lanes (lane TEXT PRIMARY KEY, wake_at_ms INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX lanes_by_wake ON lanes (wake_at_ms);

CREATE TABLE tallies (
    partition TEXT NOT NULL,
    sort_key TEXT NOT NULL,
    amount INTEGER NOT NULL,
    expires_at_ms INTEGER,
    PRIMARY KEY (partition, sort_key)
) WITHOUT ROWID;
CREATE INDEX tallies_by_expiry ON tallies (expires_at_ms) WHERE expires_at_ms IS NOT NULL;

PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

IDENTITY = """
SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
FROM pragma_application_id, pragma_user_version
"""

CHOOSE_ANOTHER = (
    "Point AGENTCRON_STORE at an agentcron database, or at a file that is yet to exist."
)


def prepare(path: Path, connections: Connections) -> None:
    """Create the database if it is new. Any number of processes may do so at once."""
    check_place(path)
    # A copy made by VACUUM INTO has the schema, and is not in WAL mode.
    if path.exists() and is_ready(path, connections) and _is_in_wal_mode(connections):
        return
    with connections.creating() as connection:
        is_new = not _has_schema(path, connection)
        if is_new:
            # SQLite gives the files that it adds the mode of this one.
            path.chmod(OWNER_ONLY)
            connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        database = Database(connection, execute_plugins=False, recursive_triggers=False)
        database.enable_wal()
        if is_new:
            database.executescript(SCHEMA)


def lock_out_older_releases(connections: Connections) -> None:
    """Refuse the writes of processes that opened an older schema version.

    SQLite cannot prepare a write whose trigger names an unknown function, even one it never calls.
    """
    with connections.writing() as connection:
        if connection.execute("PRAGMA user_version").fetchone()[0] >= SCHEMA_VERSION:
            return
        for verb in ("insert", "update", "delete"):
            connection.execute(
                f"CREATE TRIGGER lock_out_{verb} BEFORE {verb} ON records WHEN 0 "
                f"BEGIN SELECT {LOCK_OUT_FUNCTION}(); END"
            )
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def check_place(path: Path) -> None:
    if not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir raises if access is denied)
        raise CannotStart(
            f"The directory {path.parent} is missing or out of this user's reach. "
            "Create it, or point AGENTCRON_STORE at another."
        )
    if not os.access(path.parent, os.W_OK | os.X_OK) or (
        path.exists() and not os.access(path, os.R_OK | os.W_OK)
    ):
        raise CannotStart(
            f"This user must be able to write to {path} and to its directory. "
            "Change their owner or mode, or point AGENTCRON_STORE elsewhere."
        )
    if path.is_dir():
        raise CannotStart(f"{path} is a directory. {CHOOSE_ANOTHER}")


def is_ready(path: Path, connections: Connections) -> bool:
    try:
        with connections.reading() as connection:
            return _has_schema(path, connection)
    except NotADatabase:
        raise CannotStart(f"{path} is not an SQLite database. {CHOOSE_ANOTHER}") from None


def _is_in_wal_mode(connections: Connections) -> bool:
    with connections.reading() as connection:
        return bool(connection.execute("PRAGMA journal_mode").fetchone() == ("wal",))


def _has_schema(path: Path, connection: sqlite3.Connection) -> bool:
    """True if the schema is ours and False if there is none. Anything else is refused."""
    application_id, version, table_count = connection.execute(IDENTITY).fetchone()
    if (application_id, version, table_count) == (0, 0, 0):
        return False
    if application_id != APPLICATION_ID:
        raise CannotStart(f"{path} is another program's database. {CHOOSE_ANOTHER}")
    if version > SCHEMA_VERSION:
        raise CannotStart(
            f"{path} has schema version {version}, and this agentcron reads up to "
            f"{SCHEMA_VERSION}. Upgrade agentcron, or restore a backup from before the upgrade."
        )
    return True
