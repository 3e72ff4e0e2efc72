"""An operation, apart from the protocol that carries it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from agentcron.core.access.authority import KEY_KIND
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.storage import ledger
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.ledger import Outcome
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.waiting_room import WaitingRoom
from agentcron.entrypoints.shapes.schemas.fields import Schema, load

JOBS_BODY_LIMIT_BYTES = 64 * 1024
OWNER_BODY_LIMIT_BYTES = 256 * 1024
"""Room for a full prompt, however it is escaped."""

Access = Literal["public", "registration_token", "setup_token", "management_token", "api_key"]


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Mapping[str, str] = {}


@dataclass(kw_only=True)
class Incoming:
    """A request, before it is known which operation it calls."""

    engine: Engine
    waiting_room: WaitingRoom
    raw_body: bytes = field(default=b"", repr=False)
    bearer: str | None = field(default=None, repr=False)
    client_address: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Names are in lower case."""
    has_hung_up: Callable[[], bool] = lambda: False

    @property
    def api_key(self) -> str | None:
        is_key = self.bearer is not None and self.bearer.startswith(KEY_KIND)
        return self.header("X-Api-Key") or (self.bearer if is_key else None)

    @property
    def acts_as_owner(self) -> bool:
        """Whether an API key stands in for a job's token. A token that is sent goes first."""
        return self.api_key is not None and not (self.bearer or "").startswith("act_mt")

    def header(self, name: str) -> str | None:
        value = self.headers.get(name.lower())
        return None if value is None else value.strip()

    def to(
        self, operation: "Operation", path: Mapping[str, str], query: Mapping[str, Any]
    ) -> "Call":
        return Call(**vars(self), operation=operation, path=path, raw_query=query)


@dataclass(kw_only=True)
class Call(Incoming):
    """A request to one operation.

    Input is validated when it is first read, so a stranger is refused before that.
    """

    operation: "Operation"
    path: Mapping[str, str]
    raw_query: Mapping[str, Any]

    @cached_property
    def json(self) -> Any:
        """The body as JSON. No body, and `null`, read as `{}`."""
        decoded = json_text.decode(self.raw_body) if self.raw_body.strip() else None
        return {} if decoded is None else decoded

    @cached_property
    def body(self) -> dict[str, Any]:
        schema = self.operation.owner_body if self.acts_as_owner else None
        return load(schema or self.operation.body or Schema(), self.json)

    @cached_property
    def query(self) -> dict[str, Any]:
        """The validated query.

        A blank parameter is absent, except a bare `?dry_run`, which must not mean "for real".
        """
        given = {k: v for k, v in self.raw_query.items() if v != "" or k == "dry_run"}
        return load(self.operation.query or Schema(), given)

    def once(self, tx: Transaction, namespace: str, act: Callable[[], Outcome]) -> Answer:
        """Act, or if this repeats an earlier call with its Idempotency-Key, answer as before."""
        request = [
            self.operation.method,
            self.operation.path,
            self.path,
            self.raw_query,
            self.json,
            self.header("If-Match"),
            self.header("X-API-Contract"),
        ]
        outcome, replayed = ledger.once(
            tx, namespace, self.header("Idempotency-Key") or None, request, act
        )
        return answer_with(outcome, replayed=replayed)

    def perform(self) -> Answer:
        result = self.engine.transact(lambda tx: self.operation.handle(tx, self))
        return result if isinstance(result, Answer) else Answer(self.operation.status, result)


def too_large(limit_bytes: int) -> Refusal:
    return Refusal(
        "payload_too_large",
        f"The body is over {limit_bytes} bytes. Send less, or UTF-8 in place of \\u escapes.",
        limit=limit_bytes,
    )


def answer_with(outcome: Outcome, *, replayed: bool = False) -> Answer:
    headers = {"ETag": outcome.etag} if outcome.etag else {}
    if replayed:
        headers["Idempotent-Replayed"] = "true"
    return Answer(outcome.status, outcome.body, headers)


Handler = Callable[[Transaction, Call], Any]


@dataclass(frozen=True)
class Operation:
    id: str
    method: str
    path: str
    access: Access
    handle: Handler
    """Returns a body, or a whole `Answer`. Its docstring describes the operation."""
    response: Any
    """The type of the body."""
    status: int = 200
    body: Schema | None = None
    owner_body: Schema | None = None
    """What it takes in place of `body` from the key of the job's owner."""
    may_create: bool = False
    """It answers 201 in place of `status` if it has made something."""
    query: Schema | None = None
    body_limit_bytes: int = JOBS_BODY_LIMIT_BYTES
    headers: Mapping[str, bool] = field(default_factory=dict)
    """The request headers that it reads, and whether each is always required."""
    metered: bool = False
    """It uses the API key's quota."""
    long_polls: bool = False

    @property
    def summary(self) -> str:
        return " ".join((self.handle.__doc__ or "").split())


class Routes(list[Operation]):
    def add(
        self, operation_id: str, route: str, access: Access, **details: Any
    ) -> Callable[[Handler], Handler]:
        """Register the decorated handler. `route` is a method and a path, as in "GET /status"."""
        method, path = route.split()

        def register(handle: Handler) -> Handler:
            described = {"response": handle.__annotations__["return"], **details}
            self.append(Operation(operation_id, method, path, access, handle, **described))
            return handle

        return register
