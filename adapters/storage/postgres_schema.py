"""The PostgreSQL store's tables, and their migration.

A later version adds no table or routine, so `pg_restore --clean` can put an older backup there.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.postgres_connection import PostgresConnection
from agentcron.adapters.storage.postgres_routines import LAYOUT_LOCK, ROUTINES
from agentcron.core.base.errors import CannotStart
from agentcron.core.base.instants import HOUR_MS

SCHEMA_VERSION = 2
MIGRATION_DEADLINE_MS = HOUR_MS
"""It builds an index over every tally."""

_VERSION_1 = """
CREATE TABLE agentcron.schema_version AS SELECT 1 AS version;

CREATE TABLE agentcron.records (
    partition text COLLATE "C",
    sort_key text COLLATE "C",
    version text NOT NULL,
    body text NOT NULL,
    wake_at_ms bigint,
    lane text COLLATE "C" NOT NULL,
    expires_at_ms bigint,
    PRIMARY KEY (partition, sort_key)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON agentcron.records (lane, wake_at_ms) WHERE wake_at_ms IS NOT NULL;
CREATE INDEX ON agentcron.records (expires_at_ms) WHERE expires_at_ms IS NOT NULL;

-- The earliest wake time in each lane: passing over a lane costs one row, whatever its backlog.
CREATE TABLE agentcron.lanes (lane text COLLATE "C" PRIMARY KEY, wake_at_ms bigint NOT NULL);
CREATE INDEX ON agentcron.lanes (wake_at_ms);

CREATE TABLE agentcron.tallies (
    partition text COLLATE "C",
    sort_key text COLLATE "C",
    amount bigint NOT NULL,
    expires_at_ms bigint,
    PRIMARY KEY (partition, sort_key)
);
CREATE INDEX ON agentcron.tallies (expires_at_ms) WHERE expires_at_ms IS NOT NULL;
"""

# What lets writers work side by side: blank records, several rows for a lane, and slots.
_TO_VERSION_2 = """
ALTER TABLE agentcron.records ALTER version DROP NOT NULL;
-- A job with an open run is just large enough to be compressed, and is soon written again.
ALTER TABLE agentcron.records SET (toast_tuple_target = 4080);

ALTER TABLE agentcron.lanes DROP CONSTRAINT lanes_pkey, REPLICA IDENTITY FULL;
DROP INDEX agentcron.lanes_wake_at_ms_idx;
CREATE INDEX ON agentcron.lanes (lane);
-- The condition keeps the planner from walking all of it in search of a lane.
CREATE INDEX ON agentcron.lanes (wake_at_ms, lane) WHERE wake_at_ms IS NOT NULL;

ALTER TABLE agentcron.tallies ADD slot integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT tallies_pkey, ADD PRIMARY KEY (partition, sort_key, slot);

ALTER TABLE agentcron.schema_version REPLICA IDENTITY FULL;
UPDATE agentcron.schema_version SET version = 2;
"""

FIND_TABLES = """
    SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'agentcron'), EXISTS (
        SELECT FROM pg_tables WHERE schemaname = 'agentcron' AND tablename = 'schema_version'
    )
"""


def prepare(connection: PostgresConnection, deadline_ms: int) -> int:
    """Create the schema if it is new, and return its version. Processes may race to do so."""
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise CannotStart(
            "The PostgreSQL database is not in UTF-8. Point AGENTCRON_STORE at one made with: "
            "createdb --encoding UTF8 --template template0"
        )
    if connection.execute(FIND_TABLES).fetchone() != (True, True):
        with _alone(connection, deadline_ms):
            [(has_schema, has_tables)] = connection.execute(FIND_TABLES)
            # An empty schema may have been made for a user who is not allowed to make one.
            if not has_schema:
                connection.execute("CREATE SCHEMA agentcron")
            if not has_tables:
                connection.execute(_VERSION_1 + _TO_VERSION_2 + ROUTINES)
    if (version := _version(connection)) > SCHEMA_VERSION:
        raise CannotStart(
            f"The PostgreSQL store has schema version {version}, and this agentcron reads up to "
            f"{SCHEMA_VERSION}. Upgrade agentcron, or restore a backup from before the upgrade."
        )
    return version


def migrate(connection: PostgresConnection, deadline_ms: int) -> None:
    """Bring the schema up to date. From then on it refuses the writes of an older release."""
    with _alone(connection, deadline_ms):
        if _version(connection) < SCHEMA_VERSION:
            connection.deadline = Deadline(MIGRATION_DEADLINE_MS)
            connection.execute("SET LOCAL statement_timeout = 0")
            connection.execute(_TO_VERSION_2 + ROUTINES)


@contextmanager
def _alone(connection: PostgresConnection, deadline_ms: int) -> Iterator[None]:
    """A transaction beside which nobody writes, of any release."""
    with connection.transaction():
        connection.execute(f"""
            SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
            SET LOCAL lock_timeout = {deadline_ms};
            SET LOCAL idle_in_transaction_session_timeout = {deadline_ms};
            SELECT pg_advisory_xact_lock({LAYOUT_LOCK});
        """)
        yield


def _version(connection: PostgresConnection) -> int:
    [(version,)] = connection.execute("SELECT version FROM agentcron.schema_version")
    return int(version)
