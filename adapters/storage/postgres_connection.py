"""Reaching a PostgreSQL server, and saying what went wrong without quoting it."""

import math
import re
import selectors
from contextlib import suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import Diagnostic
from psycopg.rows import TupleRow

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.pool import CONNECT_SEC, Misconfigured
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import StoreLost, StoreNeedsRepair, StoreUnavailable

T = TypeVar("T")

# An error at login comes with no code, only with text.
FIXES = {
    "authentication failed|no password supplied|role .* does not exist": (
        "PostgreSQL refused the user name or password. Correct them in AGENTCRON_STORE, "
        "and percent-encode any punctuation."
    ),
    "pg_hba.conf": "PostgreSQL does not admit this user from here. Add a line to its pg_hba.conf.",
    "InsufficientPrivilege|permission denied for database": (
        "The PostgreSQL user lacks a privilege. Make it the owner of the database, "
        "and of the schema agentcron if that exists."
    ),
    r"certificate|server does not support SSL|invalid \w+ value": (
        "The connection to PostgreSQL cannot be made as asked. "
        "Check sslmode, sslrootcert and the other ?options in AGENTCRON_STORE."
    ),
}
CAUSES = {
    "Timeout|QueryCanceled|LockNotAvailable": "no answer within the deadline",
    "Connection refused": "connection refused",
    "resolve host": "unknown host",
    "too many clients|connection slots": "too many connections (max_connections)",
    "the database system is": "it is starting or stopping",
    "server closed the connection": "the connection was lost",
}
_DROPPED = "UndefinedTable|InvalidSchemaName|UndefinedFunction"


class _NoDatabase(Misconfigured, StoreLost):
    """A mistake in the URL at the start, and a loss after it."""

    def __str__(self) -> str:
        return (
            "PostgreSQL has no such database. Create it with createdb, or correct "
            "AGENTCRON_STORE. If it was dropped, restore a backup."
        )


class PostgresConnection(psycopg.Connection[TupleRow]):
    deadline: Deadline
    _is_unconfirmed = False

    @classmethod
    def open(cls, url: str, deadline_ms: int, deadline: Deadline) -> Self:
        given, timeout_sec = conninfo_to_dict(url), math.ceil(deadline.remaining_sec())
        if "," in str(given.get("host", "")):
            timeout_sec = min(timeout_sec, CONNECT_SEC)
        connection = cls.connect(
            url,
            autocommit=True,
            prepare_threshold=None,  # A pooler may send the next statement to another session.
            client_encoding="UTF8",
            fallback_application_name="agentcron",
            connect_timeout=given.get("connect_timeout", timeout_sec),
        )
        connection.deadline = Deadline(deadline_ms)
        connection.add_notice_handler(connection._on_notice)
        return connection

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """All of psycopg's waiting passes here. A server that hangs enforces no timeout itself."""
        result = super().wait(gen, timeout=self.deadline.remaining_sec())
        if self._is_unconfirmed:
            raise StoreUnavailable("PostgreSQL: the wait for a standby was cancelled")
        return result

    def is_stale(self) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            return bool(selector.select(timeout=0))

    def _on_notice(self, notice: Diagnostic) -> None:
        """A commit whose wait for a standby is cancelled succeeds, with only a warning."""
        self._is_unconfirmed |= notice.source_function == "SyncRepWaitForLSN"


def check_url(url: str) -> None:
    with suppress(psycopg.Error, ValueError):
        parts = conninfo_to_dict(url)
        # Bare punctuation in a password spills the rest of it into these.
        spilled = "@" in f"{parts.get('host')}{parts.get('dbname')}"
        if not spilled and re.fullmatch(r"[0-9,]*", str(parts.get("port", ""))):
            return
    raise CannotStart(
        "AGENTCRON_STORE is not a PostgreSQL URL such as postgresql://user:password@host/database. "
        "Check the port and any ?options, and percent-encode punctuation in the password."
    )


def explain(error: Exception) -> StoreUnavailable:
    if isinstance(error, StoreUnavailable):
        return error
    name = type(error).__name__
    # The name of an error that has a code says enough, and its text may hold anything.
    text = name if getattr(error, "sqlstate", None) else f"{name} {error}"
    if fix := next((fix for sign, fix in FIXES.items() if re.search(sign, text)), None):
        return Misconfigured(fix)
    if re.search("database .* does not exist|no such database", text):
        return _NoDatabase()
    if re.search(_DROPPED, text):
        return StoreLost("The store's tables in PostgreSQL were dropped, and its data is gone.")
    if re.search("DiskFull|No space left", text):
        return StoreNeedsRepair(
            "The PostgreSQL server's disk is full. Free some space, or enlarge it."
        )
    cause = next((cause for sign, cause in CAUSES.items() if re.search(sign, text)), name)
    return StoreUnavailable(f"PostgreSQL: {cause}")
