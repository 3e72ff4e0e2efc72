"""The procedures that write to the PostgreSQL store, side by side.

A write locks the rows of its records in key order, and then those of its tallies in key order.
Claims, sweeps and lanes pass over what is locked. So nothing can deadlock.

A procedure with much to say ends its transaction before it replies, so a client that stalls holds
up nobody. A durable write commits just after its procedure, where no timeout can cancel the wait
for a standby, and so show a write that the standby lacks.

A list travels as one JSON parameter, so its size is free. Bodies travel apart from the rest of
their records, the heads, because escaping them is slow.

The names and argument types are release 1's, or `pg_restore --clean` could not put an older backup
in their place. So the caller's deadline comes in through the first INOUT argument, where release 1
passes NULL.
"""

LAYOUT_LOCK = int.from_bytes(b"agentcrn")
"""Shared by writers, and held alone to change the layout."""
TALLY_SLOTS = 8
"""A tally is the sum of up to this many rows, so that as many writers can add to it at once."""
_FIRST_SLOT_LOCK = LAYOUT_LOCK + 1
_BLANK_EXPIRY_MS = -(2**62)

# Every statement is a walk along an index. Statistics taken before a burst would say otherwise.
_PLANNER = {
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}
BY_INDEX = ", ".join(f"set_config('{name}', '{to}', true)" for name, to in _PLANNER.items())

DURABLY = """
    CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
    THEN set_config('synchronous_commit', 'on', true) END
"""
_HASTILY = "set_config('synchronous_commit', 'off', true)"


def _begin(deadline_ms: str, durability: str) -> str:
    """Settings last for one transaction, as a pooler may give the next to another client."""
    return f"""
    IF {deadline_ms} IS NULL THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'The store was upgraded. Restart with the new agentcron.';
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    PERFORM set_config('lock_timeout', {deadline_ms}::text, true), {durability}, {BY_INDEX};
    PERFORM pg_advisory_xact_lock_shared({LAYOUT_LOCK});
    """


# Each writer leaves a row of its own, and removes only rows whose records it can see. So a lane
# always has a row at or before its earliest record. After a race it may have a stale one too.
_REFRESH_LANES = """
CREATE FUNCTION agentcron.refresh_lanes(names text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    WITH replaced AS (
        DELETE FROM agentcron.lanes WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM agentcron.lanes WHERE lane = ANY (names) FOR UPDATE SKIP LOCKED
        ))
    )
    INSERT INTO agentcron.lanes
    SELECT name, wake_at_ms FROM (SELECT DISTINCT unnest(names) AS name) AS named, LATERAL (
        SELECT wake_at_ms FROM agentcron.records WHERE lane = name AND wake_at_ms IS NOT NULL
        ORDER BY wake_at_ms LIMIT 1
    ) AS first;
END $$;
"""
_IS_EXACT = "wake_at_ms = (SELECT min(wake_at_ms) FROM agentcron.records WHERE lane = lanes.lane)"

# The earliest n records lie in the n lanes that wake first, or in those with a stale row before
# them. A few from each show how late the nth can be, and only what is earlier is read in full.
_EARLIEST = f"""
CREATE FUNCTION agentcron.earliest(due_by_ms bigint, n bigint, skip text[])
RETURNS tid[] STABLE SET enable_hashagg = off LANGUAGE plpgsql AS $$ BEGIN
    RETURN ARRAY(WITH exact AS (
        SELECT DISTINCT wake_at_ms AS wake, lane AS name FROM agentcron.lanes
        WHERE wake_at_ms <= due_by_ms AND lane NOT IN (SELECT unnest(skip)) AND {_IS_EXACT}
        ORDER BY wake_at_ms, lane LIMIT n
    ), first_lanes AS (
        SELECT name, min(wake) AS wake FROM (
            TABLE exact UNION ALL
            SELECT wake_at_ms, lane FROM agentcron.lanes
            WHERE lane NOT IN (SELECT unnest(skip)) AND wake_at_ms <= (
                SELECT CASE count(*) WHEN n THEN max(wake) - 1 ELSE due_by_ms END FROM exact
            )
        ) AS either GROUP BY name
    ), sample AS (
        SELECT place, wake_at_ms FROM first_lanes, LATERAL (
            SELECT ctid AS place, wake_at_ms FROM agentcron.records
            WHERE lane = name AND wake_at_ms <= due_by_ms
            ORDER BY wake_at_ms LIMIT (SELECT greatest(1, 2 * n / count(*)) FROM first_lanes)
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
"""

_CLAIM = f"""
CREATE PROCEDURE agentcron.claim(
    due_by_ms bigint, until_ms bigint, n bigint, skip text[], INOUT heads json, INOUT bodies text[]
) LANGUAGE plpgsql AS $$ DECLARE
    reach bigint := n; seen tid[]; held tid[] := ARRAY[]::tid[]; names text[];
BEGIN
    {_begin("heads", _HASTILY)}
    LOOP  -- Reach further while others hold the earliest.
        seen := agentcron.earliest(due_by_ms, reach, skip);
        held := held || ARRAY(
            SELECT ctid FROM agentcron.records
            WHERE ctid = ANY (ARRAY(SELECT unnest(seen) EXCEPT SELECT unnest(held)))
            -- A row may have changed since it was seen. IS TRUE keeps the planner off the index.
            AND (wake_at_ms <= due_by_ms AND lane NOT IN (SELECT unnest(skip))) IS TRUE
            ORDER BY wake_at_ms LIMIT n - cardinality(held) FOR UPDATE SKIP LOCKED
        );
        EXIT WHEN cardinality(held) = n OR cardinality(seen) < reach;
        reach := 2 * reach;
    END LOOP;
    SELECT array_agg(lane), array_agg(body),
        json_agg(json_build_array(partition, sort_key, version, wake_at_ms, lane, expires_at_ms))
    INTO names, bodies, heads FROM agentcron.records WHERE ctid = ANY (held);
    UPDATE agentcron.records SET wake_at_ms = until_ms WHERE ctid = ANY (held);
    PERFORM agentcron.refresh_lanes(names);
    COMMIT;
END $$;
"""

# To lock a key that is absent, insert it. One that is only expected gets a blank, a row with no
# version, which later writers can share. `made` lists the rows that were not there before.
_LOCK_RECORDS = f"""
    FOR written_before, key, is_shared, queues IN
    SELECT s->0, s->1, s->2, s->3 FROM jsonb_array_elements(steps) AS s LOOP
        IF written_before > locked THEN
            WITH inserted AS (
                INSERT INTO agentcron.records
                SELECT h->>0, h->>1, h->>2, bodies[i], (h->>3)::bigint, h->>4, (h->>5)::bigint
                FROM (
                    SELECT i, heads->(i - 1) AS h
                    FROM generate_series(locked + 1, written_before) AS i OFFSET 0
                ) AS put
                ON CONFLICT (partition, sort_key) DO UPDATE SET lane = '' WHERE false
                RETURNING ctid
            ) SELECT made || array_agg(ctid) INTO made FROM inserted;
            locked := written_before;
        END IF;
        IF queues AND is_shared THEN
            PERFORM pg_advisory_xact_lock_shared(hashtextextended(key::text, 0));
        ELSIF queues THEN
            PERFORM pg_advisory_xact_lock(hashtextextended(key::text, 0));
        END IF;
        WHILE is_shared LOOP
            PERFORM FROM agentcron.records
            WHERE partition = key->>0 AND sort_key = key->>1 FOR SHARE;
            EXIT WHEN FOUND;
            INSERT INTO agentcron.records
            VALUES (key->>0, key->>1, NULL, '', NULL, '', {_BLANK_EXPIRY_MS})
            ON CONFLICT DO NOTHING;
        END LOOP;
    END LOOP;
"""

_WRITE_RECORDS = """
    WITH written AS MATERIALIZED (
        SELECT h, i, place, old_lane, old_wake
        FROM jsonb_array_elements(heads) WITH ORDINALITY AS put (h, i), LATERAL (
            SELECT ctid AS place, lane AS old_lane, wake_at_ms AS old_wake FROM agentcron.records
            WHERE partition = h->>0 AND sort_key = h->>1 LIMIT 1
        ) AS stored
    ), deleted AS (
        DELETE FROM agentcron.records
        WHERE ctid = ANY (ARRAY(SELECT place FROM written WHERE h->>2 IS NULL))
    ), updated AS (
        UPDATE agentcron.records SET version = h->>2, body = bodies[i],
            wake_at_ms = (h->>3)::bigint, lane = h->>4, expires_at_ms = (h->>5)::bigint
        FROM written
        WHERE ctid = place AND h->>2 IS NOT NULL AND place NOT IN (SELECT unnest(made))
    ) SELECT ARRAY(
        SELECT old_lane FROM written WHERE old_wake IS NOT NULL
        UNION SELECT h->>4 FROM written WHERE h->>3 IS NOT NULL
    ) INTO names;
    IF cardinality(names) > 0 THEN PERFORM agentcron.refresh_lanes(names); END IF;
"""

# A writer adds in a slot that no other is using. It touches the other rows of a tally only to
# change their expiry, or to hold them all still under a ceiling.
_ADD_TO_TALLIES = f"""
    WHILE mine < {TALLY_SLOTS - 1} AND NOT pg_try_advisory_xact_lock({_FIRST_SLOT_LOCK} + mine) LOOP
        mine := mine + 1;
    END LOOP;
    INSERT INTO agentcron.tallies (partition, sort_key, slot, amount, expires_at_ms)
    SELECT t->>0, t->>1, s, CASE s WHEN mine THEN (t->>2)::bigint ELSE 0 END, (t->>3)::bigint
    FROM (
        SELECT t, unnest(CASE WHEN (t->4)::boolean THEN ARRAY{list(range(TALLY_SLOTS))}
        ELSE mine || ARRAY(
            SELECT slot FROM agentcron.tallies WHERE partition = t->>0 AND sort_key = t->>1
            AND slot <> mine AND expires_at_ms IS DISTINCT FROM (t->>3)::bigint
        ) END) AS s FROM jsonb_array_elements(adds) AS t
    ) AS slots ORDER BY (t->>0) COLLATE "C", (t->>1) COLLATE "C", s
    ON CONFLICT (partition, sort_key, slot) DO UPDATE
    SET amount = tallies.amount + excluded.amount, expires_at_ms = excluded.expires_at_ms
    WHERE excluded.amount <> 0 OR tallies.expires_at_ms IS DISTINCT FROM excluded.expires_at_ms;
"""

# Writes everything if every guard holds. Otherwise reports what it found, and writes nothing.
_WRITE = f"""
CREATE PROCEDURE agentcron.write(
    version_guards jsonb, total_guards jsonb, steps jsonb, heads jsonb, adds jsonb,
    bodies text[], INOUT versions json, INOUT totals json
) LANGUAGE plpgsql AS $$ DECLARE
    written_before int; key jsonb; is_shared boolean; queues boolean;
    locked int := 0; made tid[]; names text[]; mine int := 0;
BEGIN
    {_begin("versions", DURABLY)}
    {_LOCK_RECORDS}
    SELECT json_agg(json_build_array(g->0, g->1, version)) INTO versions
    FROM jsonb_array_elements(version_guards) AS g
    LEFT JOIN agentcron.records ON partition = g->>0 AND sort_key = g->>1
        AND ctid NOT IN (SELECT unnest(made))
    WHERE (version IS NOT DISTINCT FROM g->>2) <> (g->3)::boolean;
    IF versions IS NOT NULL THEN ROLLBACK; RETURN; END IF;
    {_WRITE_RECORDS}
    IF adds <> '[]' THEN {_ADD_TO_TALLIES} END IF;
    SELECT json_agg(json_build_array(g->0, g->1, total)) INTO totals
    FROM jsonb_array_elements(total_guards) AS g, LATERAL (
        SELECT coalesce(sum(amount), 0) - (g->4)::numeric AS total FROM agentcron.tallies
        WHERE partition = g->>0 AND sort_key = g->>1
    ) AS before WHERE (total <= (g->2)::numeric) <> (g->3)::boolean;
    IF totals IS NOT NULL THEN ROLLBACK; END IF;
END $$;
"""

_SWEEP = f"""
CREATE PROCEDURE agentcron.sweep(now_ms bigint, n bigint, INOUT swept bigint)
LANGUAGE plpgsql AS $$ DECLARE places tid[]; names text[]; BEGIN
    {_begin("swept", DURABLY)}
    places := ARRAY(
        SELECT ctid FROM agentcron.records WHERE expires_at_ms <= now_ms AND version IS NOT NULL
        LIMIT n FOR UPDATE SKIP LOCKED
    );
    swept := cardinality(places);
    places := places || ARRAY(
        SELECT ctid FROM agentcron.records WHERE expires_at_ms = {_BLANK_EXPIRY_MS}
        AND version IS NULL LIMIT 10 * n FOR UPDATE SKIP LOCKED
    );
    WITH gone AS (DELETE FROM agentcron.records WHERE ctid = ANY (places) RETURNING *)
    SELECT array_agg(lane) INTO names FROM gone WHERE wake_at_ms IS NOT NULL;
    PERFORM agentcron.refresh_lanes(names || ARRAY(
        SELECT lane FROM (
            SELECT * FROM agentcron.lanes WHERE wake_at_ms <= now_ms ORDER BY wake_at_ms LIMIT n
        ) AS lanes WHERE ({_IS_EXACT}) IS NOT TRUE
    ));

    -- A tally goes whole, once all of its rows have expired and none is in use.
    WITH expired AS (
        SELECT held FROM agentcron.tallies AS t, LATERAL (
            SELECT count(*) AS slots, min(slot) AS first FROM agentcron.tallies
            WHERE partition = t.partition AND sort_key = t.sort_key
        ) AS whole, LATERAL (
            SELECT ARRAY(
                SELECT ctid FROM agentcron.tallies
                WHERE partition = t.partition AND sort_key = t.sort_key
                AND (expires_at_ms <= now_ms) IS TRUE FOR UPDATE SKIP LOCKED
            ) AS held OFFSET 0
        ) AS free
        WHERE expires_at_ms <= now_ms AND slot = first AND cardinality(held) = slots
        LIMIT n - swept
    ) SELECT swept + count(*), ARRAY(SELECT unnest(held) FROM expired)
    INTO swept, places FROM expired;
    DELETE FROM agentcron.tallies WHERE ctid = ANY (places);
END $$;
"""

# Dropping the tables leaves the routines behind, and the next start must get past them.
ROUTINES = f"""
DROP ROUTINE IF EXISTS agentcron.take_turn, agentcron.refresh_lanes, agentcron.earliest,
    agentcron.claim, agentcron.write, agentcron.sweep;
{_REFRESH_LANES}{_EARLIEST}{_CLAIM}{_WRITE}{_SWEEP}
"""
