"""The SQLite store's statements. A list travels as one JSON parameter, so its size is free."""

RECORD = "partition, sort_key, version, body, wake_at_ms, lane, expires_at_ms"
TALLY = "partition, sort_key, amount, expires_at_ms"


def _by_keys(columns: str, table: str) -> str:
    # CROSS JOIN fixes the order: for each wanted key, one look-up.
    return f"""
        SELECT {columns} FROM json_each(?) AS wanted CROSS JOIN {table}
        ON partition = json_extract(wanted.value, '$[0]')
        AND sort_key = json_extract(wanted.value, '$[1]')
    """


GET = _by_keys(RECORD, "records")
GET_VERSIONS = _by_keys("partition, sort_key, version, wake_at_ms, lane", "records")
GET_TOTALS = _by_keys("partition, sort_key, amount", "tallies")

PUT = f"""
    INSERT INTO records ({RECORD}) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (partition, sort_key) DO UPDATE SET
        version = excluded.version, body = excluded.body, wake_at_ms = excluded.wake_at_ms,
        lane = excluded.lane, expires_at_ms = excluded.expires_at_ms
"""
DELETE = "DELETE FROM records WHERE partition = ? AND sort_key = ?"
ADD = f"""
    INSERT INTO tallies ({TALLY}) VALUES (?, ?, ?, ?)
    ON CONFLICT (partition, sort_key) DO UPDATE SET
        amount = amount + excluded.amount, expires_at_ms = excluded.expires_at_ms
"""

# The earliest n records lie in the n lanes that wake first. SQLite leaves each of those lanes at
# its first record that is too late to count, and only the winners' rows are read.
EARLIEST = f"""
    SELECT {RECORD} FROM records WHERE id IN (
        SELECT id FROM records INDEXED BY records_by_wake
        WHERE wake_at_ms <= :due_by_ms AND lane IN (
            SELECT lane FROM lanes
            WHERE wake_at_ms <= :due_by_ms AND lane NOT IN (SELECT value FROM json_each(:skip))
            ORDER BY wake_at_ms LIMIT :limit
        )
        ORDER BY wake_at_ms LIMIT :limit
    )
    ORDER BY wake_at_ms
"""
SET_WAKE = "UPDATE records SET wake_at_ms = ? WHERE partition = ? AND sort_key = ?"

FORGET_LANES = "DELETE FROM lanes WHERE lane IN (SELECT value FROM json_each(?))"
RECORD_LANES = """
    INSERT INTO lanes (lane, wake_at_ms)
    SELECT lane, wake_at_ms FROM json_each(?) AS wanted CROSS JOIN records ON records.id = (
        SELECT id FROM records WHERE lane = wanted.value AND wake_at_ms IS NOT NULL
        ORDER BY wake_at_ms LIMIT 1
    )
"""

EXPIRED_RECORDS = "SELECT id, wake_at_ms, lane FROM records WHERE expires_at_ms <= ? LIMIT ?"
DELETE_BY_ID = "DELETE FROM records WHERE id = ?"
DELETE_EXPIRED_TALLIES = """
    DELETE FROM tallies WHERE (partition, sort_key) IN (
        SELECT partition, sort_key FROM tallies WHERE expires_at_ms <= ? LIMIT ?
    )
"""


def between(after: str | None, before: str | None) -> str:
    """A condition on `:partition`, and on `:after` and `:before` where they are given."""
    return (
        "partition = :partition"
        + ("" if after is None else " AND sort_key > :after")
        + ("" if before is None else " AND sort_key < :before")
    )
