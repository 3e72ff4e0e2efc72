"""An operation, apart from the protocol that carries it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from agentcron.core import json_text
from agentcron.core.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.api.schemas.fields import Schema, load

JOBS_BODY_LIMIT_BYTES = 64 * 1024

Access = Literal["public", "registration_token", "setup_token", "management_token"]


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Mapping[str, str] = {}


@dataclass
class Call:
    """Input is validated when it is first read, so a stranger is refused before that."""

    operation: "Operation"
    engine: Engine
    path: Mapping[str, str] = field(default_factory=dict)
    raw_query: Mapping[str, Any] = field(default_factory=dict)
    raw_body: bytes = b""
    bearer: str | None = field(default=None, repr=False)
    client_address: str = ""

    @cached_property
    def body(self) -> dict[str, Any]:
        """No body, and `null`, read as `{}`."""
        decoded = json_text.decode(self.raw_body) if self.raw_body.strip() else None
        return load(self.operation.body or Schema(), {} if decoded is None else decoded)

    @cached_property
    def query(self) -> dict[str, Any]:
        return load(self.operation.query or Schema(), self.raw_query)

    def perform(self) -> Answer:
        operation = self.operation
        return Answer(operation.status, self.engine.transact(lambda tx: operation.handle(tx, self)))


Handler = Callable[[Transaction, Call], Any]


@dataclass(frozen=True)
class Operation:
    id: str
    method: str
    path: str
    access: Access
    handle: Handler
    """Its docstring and return type describe the operation."""
    status: int = 200
    body: Schema | None = None
    query: Schema | None = None
    body_limit_bytes: int = JOBS_BODY_LIMIT_BYTES


class Routes(list[Operation]):
    def add(
        self, operation_id: str, route: str, access: Access, **details: Any
    ) -> Callable[[Handler], Handler]:
        """A decorator. `route` is a method and a path, as in "GET /status"."""
        method, path = route.split()

        def register(handle: Handler) -> Handler:
            self.append(Operation(operation_id, method, path, access, handle, **details))
            return handle

        return register
