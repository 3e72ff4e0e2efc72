"""`notifications/cancelled`, with which a client ends a wait while its POST stays open.

Each client numbers its requests from the start, so a request is known by its id together with the
session id that `initialize` gave out. Nothing is stored for a session itself.
"""

from dataclasses import replace
from typing import Any

from agentcron.core.base import json_text
from agentcron.core.base.identifiers import new_token
from agentcron.core.storage import cancellations
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.operation import Call, Incoming, Operation

SESSION_HEADER = "Mcp-Session-Id"


def new_session_headers(connection: Incoming) -> dict[str, str]:
    return {SESSION_HEADER: new_token("mcp", connection.engine.random)}


def cancel(connection: Incoming, request_id: object) -> None:
    if key := _request_key(connection, request_id):
        address = connection.client_address
        connection.engine.transact(lambda tx: cancellations.cancel(tx, key, address))


def cancellable(operation: Operation, connection: Incoming, request_id: object) -> Operation:
    """The operation, which if it waits is refused from the moment that the request is cancelled."""
    key = _request_key(connection, request_id)
    if key is None or not operation.long_polls:
        return operation

    def handle(tx: Transaction, call: Call) -> Any:
        cancellations.refuse_if_cancelled(tx, key)
        return operation.handle(tx, call)

    return replace(operation, handle=handle)


def _request_key(connection: Incoming, request_id: object) -> str | None:
    session_id = connection.header(SESSION_HEADER)
    return json_text.compact([session_id, request_id]) if session_id else None
