"""The PostgreSQL store's tables, and the procedures that write to them.

Writers take turns under one advisory lock. That rules out deadlock and write skew, and covers
absent rows, which no row lock can. A procedure with much to say commits before it replies, so a
client that stalls holds up nobody. A durable write commits just after its procedure, where no
timeout can cancel the wait for a standby, and so show a write that the standby lacks.

A list travels as one JSON parameter, so its size is free. Bodies travel apart from the rest of
their records, the heads, because escaping them is slow.
"""

from contextlib import ExitStack

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.postgres_connection import SCHEMA_VERSION, PostgresConnection
from agentcron.core.base.errors import CannotStart

WRITE_LOCK = int.from_bytes(b"agentcrn")

_TABLES = f"""
CREATE TABLE agentcron.schema_version AS SELECT {SCHEMA_VERSION} AS version;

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

# Dropping the tables leaves these behind, and the next start must get past them.
_ROUTINES = f"""
CREATE OR REPLACE FUNCTION agentcron.take_turn(durable boolean)
RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    -- Each connection says which version it was written for.
    IF current_setting('agentcron.schema_version', true) IS DISTINCT FROM '{SCHEMA_VERSION}' THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'The store was upgraded. Restart with the new agentcron.';
    END IF;
    IF NOT durable THEN
        SET LOCAL synchronous_commit = off;
    ELSIF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    PERFORM pg_advisory_xact_lock({WRITE_LOCK});
END $$;

CREATE OR REPLACE FUNCTION agentcron.refresh_lanes(names text[])
RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    WITH changed AS MATERIALIZED (
        SELECT name, (SELECT min(wake_at_ms) FROM agentcron.records WHERE lane = name) AS wake
        FROM (SELECT DISTINCT unnest(names) AS name) AS named
    ), emptied AS (
        DELETE FROM agentcron.lanes
        WHERE lane = ANY (ARRAY(SELECT name FROM changed WHERE wake IS NULL))
    )
    INSERT INTO agentcron.lanes SELECT name, wake FROM changed
    WHERE wake IS NOT NULL
    AND wake IS DISTINCT FROM (SELECT wake_at_ms FROM agentcron.lanes WHERE lane = name)
    ON CONFLICT (lane) DO UPDATE SET wake_at_ms = excluded.wake_at_ms;
END $$;

-- The earliest n records lie in the n lanes that wake first. A few from each of those show how
-- late the nth can be, and only what is earlier than that is read in full.
CREATE OR REPLACE FUNCTION agentcron.earliest(due_by_ms bigint, n bigint, skip text[])
RETURNS tid[] STABLE LANGUAGE plpgsql AS $$ BEGIN
    RETURN ARRAY(WITH first_lanes AS (
        SELECT lane AS name, wake_at_ms AS wake FROM agentcron.lanes
        WHERE wake_at_ms <= due_by_ms AND lane NOT IN (SELECT unnest(skip))
        ORDER BY wake_at_ms LIMIT n
    ), sample AS (
        SELECT place, wake_at_ms FROM first_lanes, LATERAL (
            SELECT ctid AS place, wake_at_ms FROM agentcron.records
            WHERE lane = name AND wake_at_ms <= due_by_ms
            ORDER BY wake_at_ms LIMIT (SELECT 2 * n / count(*) FROM first_lanes)
        ) AS few ORDER BY wake_at_ms LIMIT n
    ), cut AS (
        SELECT CASE count(*) WHEN n THEN max(wake_at_ms) - 1 ELSE due_by_ms END AS cut_ms
        FROM sample
    ), chosen AS (
        SELECT place, wake_at_ms FROM sample, cut WHERE wake_at_ms > cut_ms
        UNION ALL
        SELECT place, wake_at_ms FROM first_lanes JOIN cut ON wake <= cut_ms, LATERAL (
            SELECT ctid AS place, wake_at_ms FROM agentcron.records
            WHERE lane = name AND wake_at_ms <= cut_ms ORDER BY wake_at_ms LIMIT n
        ) AS earlier
        ORDER BY wake_at_ms LIMIT n
    ) SELECT place FROM chosen);
END $$;

CREATE OR REPLACE PROCEDURE agentcron.claim(
    due_by_ms bigint, until_ms bigint, n bigint, skip text[], INOUT heads json, INOUT bodies text[]
) LANGUAGE plpgsql AS $$ DECLARE places tid[]; names text[]; BEGIN
    -- Most claims find nothing, and need not wait for a turn.
    IF cardinality(agentcron.earliest(due_by_ms, 1, skip)) = 0 THEN RETURN; END IF;
    PERFORM agentcron.take_turn(durable => false);
    places := agentcron.earliest(due_by_ms, n, skip);
    SELECT array_agg(lane), array_agg(body),
        json_agg(json_build_array(partition, sort_key, version, wake_at_ms, lane, expires_at_ms))
    INTO names, bodies, heads FROM agentcron.records WHERE ctid = ANY (places);
    UPDATE agentcron.records SET wake_at_ms = until_ms WHERE ctid = ANY (places);
    PERFORM agentcron.refresh_lanes(names);
    COMMIT;
END $$;

-- Writes everything if every guard holds. Otherwise reports what it found, and writes nothing.
CREATE OR REPLACE PROCEDURE agentcron.write(
    version_guards jsonb, total_guards jsonb, written_keys jsonb, heads jsonb, adds jsonb,
    bodies text[], INOUT versions json, INOUT totals json
) LANGUAGE plpgsql AS $$ DECLARE left_lanes text[]; joined_lanes text[]; BEGIN
    PERFORM agentcron.take_turn(durable => true);
    SELECT json_agg(json_build_array(g->0, g->1, version)) INTO versions
    FROM jsonb_array_elements(version_guards) AS g
    LEFT JOIN agentcron.records ON partition = g->>0 AND sort_key = g->>1
    WHERE (version IS NOT DISTINCT FROM g->>2) <> (g->3)::boolean;
    SELECT json_agg(json_build_array(g->0, g->1, coalesce(amount, 0))) INTO totals
    FROM jsonb_array_elements(total_guards) AS g
    LEFT JOIN agentcron.tallies ON partition = g->>0 AND sort_key = g->>1
    WHERE (coalesce(amount, 0) <= (g->2)::numeric) <> (g->3)::boolean;

    IF versions IS NULL AND totals IS NULL THEN
        WITH gone AS (
            DELETE FROM agentcron.records WHERE ctid = ANY (ARRAY(
                SELECT (
                    SELECT ctid FROM agentcron.records WHERE partition = k->>0 AND sort_key = k->>1
                ) FROM jsonb_array_elements(written_keys) AS k
            )) RETURNING lane, wake_at_ms
        ) SELECT array_agg(lane) INTO left_lanes FROM gone WHERE wake_at_ms IS NOT NULL;
        WITH made AS (
            INSERT INTO agentcron.records
            SELECT r->>0, r->>1, r->>2, body, (r->>3)::bigint, r->>4, (r->>5)::bigint
            FROM (SELECT jsonb_array_elements(heads) AS r, unnest(bodies) AS body) AS put
            RETURNING lane, wake_at_ms
        ) SELECT array_agg(lane) INTO joined_lanes FROM made WHERE wake_at_ms IS NOT NULL;
        PERFORM agentcron.refresh_lanes(left_lanes || joined_lanes);
        INSERT INTO agentcron.tallies
        SELECT t->>0, t->>1, (t->>2)::bigint, (t->>3)::bigint FROM jsonb_array_elements(adds) AS t
        ON CONFLICT (partition, sort_key) DO UPDATE
        SET amount = tallies.amount + excluded.amount, expires_at_ms = excluded.expires_at_ms;
    ELSE
        COMMIT;
    END IF;
END $$;

CREATE OR REPLACE PROCEDURE agentcron.sweep(now_ms bigint, n bigint, INOUT swept bigint)
LANGUAGE plpgsql AS $$ DECLARE names text[]; BEGIN
    PERFORM agentcron.take_turn(durable => true);
    WITH gone AS (
        DELETE FROM agentcron.records WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM agentcron.records WHERE expires_at_ms <= now_ms LIMIT n
        )) RETURNING lane, wake_at_ms
    ) SELECT count(*), array_agg(lane) FILTER (WHERE wake_at_ms IS NOT NULL)
    INTO swept, names FROM gone;
    PERFORM agentcron.refresh_lanes(names);
    WITH gone AS (
        DELETE FROM agentcron.tallies WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM agentcron.tallies WHERE expires_at_ms <= now_ms LIMIT n - swept
        )) RETURNING 1
    ) SELECT swept + count(*) INTO swept FROM gone;
END $$;
"""

FIND_TABLES = """
    SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'agentcron'), EXISTS (
        SELECT FROM pg_tables WHERE schemaname = 'agentcron' AND tablename = 'schema_version'
    )
"""


# A restart shows the writes that were still waiting. One more write waits for them all.
_AWAIT_STANDBY = f"""DO $$ BEGIN
    IF current_setting('synchronous_standby_names') <> '' AND NOT pg_is_in_recovery()
    AND to_regclass('agentcron.schema_version') IS NOT NULL THEN
        IF current_setting('synchronous_commit') = 'off' THEN
            SET LOCAL synchronous_commit = on;
        END IF;
        PERFORM pg_advisory_xact_lock({WRITE_LOCK});
        UPDATE agentcron.schema_version SET version = version;
    END IF;
END $$"""


def open_confirmed(url: str, deadline_ms: int, deadline: Deadline) -> PostgresConnection:
    """A connection that can read only what a synchronous standby has, if there is one."""
    with ExitStack() as on_failure:
        connection = PostgresConnection.open(url, deadline_ms, deadline)
        on_failure.callback(connection.close)
        connection.execute(_AWAIT_STANDBY)
        on_failure.pop_all()
    return connection


def prepare(connection: PostgresConnection) -> None:
    """Create the schema if it is new. Any number of processes may do so at once."""
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise CannotStart(
            "The PostgreSQL database is not in UTF-8. Point AGENTCRON_STORE at one made with: "
            "createdb --encoding UTF8 --template template0"
        )
    if connection.execute(FIND_TABLES).fetchone() != (True, True):
        with connection.transaction():
            connection.execute(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
            [(has_schema, has_tables)] = connection.execute(FIND_TABLES)
            # An empty schema may have been made for a user who is not allowed to make one.
            if not has_schema:
                connection.execute("CREATE SCHEMA agentcron")
            if not has_tables:
                connection.execute(_TABLES + _ROUTINES)
    [(version,)] = connection.execute("SELECT version FROM agentcron.schema_version")
    if version > SCHEMA_VERSION:
        raise CannotStart(
            f"The PostgreSQL store has schema version {version}, and this agentcron reads up to "
            f"{SCHEMA_VERSION}. Upgrade agentcron, or restore a backup from before the upgrade."
        )


def lock_out_older_releases(connection: PostgresConnection) -> None:
    """Refuse the writes of processes that opened an older schema version.

    It adds no object to the schema, so `pg_restore --clean` can still put an older backup there.
    """
    with connection.transaction():
        connection.execute(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
        raised = connection.execute(
            f"UPDATE agentcron.schema_version SET version = {SCHEMA_VERSION} "
            f"WHERE version < {SCHEMA_VERSION}"
        )
        if raised.rowcount:
            connection.execute(_ROUTINES)
