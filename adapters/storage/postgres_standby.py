"""Reading only what a synchronous standby has, if there is one.

A restart shows the writes that were still waiting for the standby, and one more write waits for
them all. So each of the server's sessions makes one, with its first read. The mark is kept on the
server because, behind a pooler, a client's connection outlives a restart.
"""

from contextlib import ExitStack

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.postgres_connection import PostgresConnection
from agentcron.adapters.storage.postgres_routines import DURABLY, LAYOUT_LOCK

_WAITING_LOCK = LAYOUT_LOCK - 1
"""Nothing ends a wait for a standby, so without it every retry would use up a connection."""


def confirming(deadline_ms: int) -> str:
    """A statement whose transaction ends only once the standby has all that it can see."""
    return f"""SELECT CASE
        WHEN current_setting('agentcron.confirmed', true) = 'on' OR pg_is_in_recovery() THEN ''
        WHEN current_setting('synchronous_standby_names') = ''
        THEN set_config('agentcron.confirmed', 'on', false)
        ELSE concat(
            set_config('lock_timeout', '{deadline_ms}', true), {DURABLY},
            pg_advisory_xact_lock({_WAITING_LOCK}), pg_logical_emit_message(true, 'agentcron', ''),
            set_config('agentcron.confirmed', 'on', false)
        )
    END"""


def open_confirmed(url: str, deadline_ms: int, deadline: Deadline) -> PostgresConnection:
    """While the standby is away this fails, so that no more writes pile up behind it."""
    with ExitStack() as on_failure:
        connection = PostgresConnection.open(url, deadline_ms, deadline)
        on_failure.callback(connection.close)
        connection.execute(confirming(deadline_ms))
        on_failure.pop_all()
    return connection
