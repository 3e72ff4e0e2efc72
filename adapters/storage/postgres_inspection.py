"""What can be learnt from a PostgreSQL server without changing what it holds."""

from contextlib import suppress
from functools import partial

from psycopg.errors import InsufficientPrivilege, ReadOnlySqlTransaction

from agentcron.adapters.storage.inspection import DEADLINE_MS, Inspection, clock_ahead_ms
from agentcron.adapters.storage.pool import Pool
from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.adapters.storage.postgres_connection import PostgresConnection, check_url, explain
from agentcron.adapters.storage.postgres_routines import BY_INDEX
from agentcron.adapters.storage.postgres_schema import FIND_TABLES
from agentcron.core.ports.clock import Clock


class PostgresInspector(PostgresStore):
    def __init__(self, url: str) -> None:
        check_url(url)
        self._pool = Pool(partial(PostgresConnection.open, url, DEADLINE_MS), explain, DEADLINE_MS)

    def inspect(self, clock: Clock) -> Inspection:
        with self._pool.opening():
            [found] = self._run(FIND_TABLES, ())
            self._check_room()
            ahead_ms = clock_ahead_ms(clock, self._server_ms)
            return Inspection("PostgreSQL", all(found), self._durability(), ahead_ms)

    def _before_each_read(self) -> str:
        """It acknowledges nothing, so it need not wait for a standby."""
        return f"SELECT {BY_INDEX}"

    def _check_room(self) -> None:
        """No query shows free space, so this takes a page of it and gives it back."""
        with (
            self._pool.connection() as connection,
            suppress(InsufficientPrivilege, ReadOnlySqlTransaction),
            connection.transaction(force_rollback=True),
        ):
            connection.execute("CREATE TEMPORARY TABLE room AS SELECT 1")

    def _server_ms(self) -> int:
        [(now_ms,)] = self._run("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint", ())
        return int(now_ms)
