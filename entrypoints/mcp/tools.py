"""A tool is an operation with its path, token, query and body flattened into one object."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.entrypoints.mcp.arguments import STEERING_TYPES, as_meant
from agentcron.entrypoints.mcp.cancelling import cancellable
from agentcron.entrypoints.operations.failures import failure_answer
from agentcron.entrypoints.operations.operation import Answer, Call, Incoming, Operation, too_large
from agentcron.entrypoints.operations.quota import perform
from agentcron.entrypoints.shapes.schemas.json_schema import json_schema

Effect = Literal["reads", "adds", "sets", "overwrites", "replaces"]
"""What overwrites or replaces loses what was there. What adds or replaces does so at each call."""
_READ_ONLY_IDEMPOTENT_DESTRUCTIVE: dict[Effect, tuple[bool, bool, bool]] = {
    "reads": (True, True, False),
    "adds": (False, False, False),
    "sets": (False, True, False),
    "overwrites": (False, True, True),
    "replaces": (False, False, True),
}
_RETRY_KEY = "idempotency_key"
_SOURCE_OF_TOKEN = {
    "setup_token": "create_job",
    "management_token": "claim_credentials, verify_challenge or an inbox's create_job",
}
# Each word of a schema costs the caller context, and a refusal states these when they matter.
_UNSPOKEN = ("minLength", "maxLength", "maximum", "maxItems", "additionalProperties")


@dataclass(frozen=True)
class Tool:
    name: str
    operation: Operation
    effect: Effect
    advice: str = ""
    terse: bool = False
    """Another tool describes its fields."""

    @cached_property
    def definition(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": f"{self.operation.summary} {self.advice}".strip(),
            "inputSchema": self._input_schema,
            "annotations": hints(self.effect),
        }

    def answer(self, connection: Incoming, arguments: dict[str, Any], request_id: object) -> Answer:
        """Call the tool. It answers as REST does, but asks for a token as an argument."""
        try:
            operation = cancellable(self.operation, connection, request_id)
            answer = perform(replace(self._call(connection, arguments), operation=operation))
        except Refusal as refusal:
            answer = failure_answer(refusal)
        token = self.operation.access
        if answer.status == 401 and token in _SOURCE_OF_TOKEN:
            message = f"Give this job's current {token}, from {_SOURCE_OF_TOKEN[token]}."
            return failure_answer(Refusal("unauthorized", message))
        return answer

    def _call(self, connection: Incoming, arguments: dict[str, Any]) -> Call:
        """The call that REST would have made. `connection` has the headers and the address."""
        known = self._input_schema["properties"]
        for name in arguments.keys() - known:
            advice = self.operation.body and self.operation.body.advice_on(name)
            listed = f" The arguments are {', '.join(known) or 'none'}."
            hint = f" {advice}" if advice else near_miss(name, known) or listed
            raise invalid(name[:80], f"{name[:80]} is not accepted here.{hint}")
        rest = dict(arguments)
        path = {name: _text(rest, argument, True) for argument, name in self._path.items()}
        bearer = _text(rest, self.operation.access) or connection.bearer
        if "ticket" in path:
            path["ticket"] = path["ticket"].removesuffix("/renew").rpartition("/")[2]
        headers = {
            "x-api-key": connection.api_key or "",
            "idempotency-key": _text(rest, _RETRY_KEY),
        }
        query_fields = self.operation.query.load_fields if self.operation.query else {}
        query = {name: rest.pop(name) for name in query_fields if name in rest}
        body_fields = self.operation.body.load_fields if self.operation.body else {}
        body = json_text.compact(as_meant(rest, body_fields)).encode()
        if len(body) > self.operation.body_limit_bytes:
            raise too_large(self.operation.body_limit_bytes)
        given = {name: value for name, value in query.items() if value not in (None, "")}
        incoming = replace(connection, raw_body=body, bearer=bearer, headers=headers)
        return incoming.to(self.operation, path, given)

    @cached_property
    def _path(self) -> dict[str, str]:
        """Each argument that fills the path, and the place that it fills."""
        own_id = "agent_id" if self.operation.access == "api_key" else "job_id"
        places = re.findall(r"\{(\w+)\}", self.operation.path)
        names = {"id": own_id, "ticket": "complete_url"}
        return {names.get(place, place): place for place in places}

    @cached_property
    def _input_schema(self) -> dict[str, Any]:
        operation = self.operation
        properties: dict[str, Any] = {name: {"type": "string"} for name in self._path}
        if operation.access in _SOURCE_OF_TOKEN:
            properties[operation.access] = {"type": "string"}
        required = list(self._path)
        for schema in map(json_schema, (operation.query, operation.body)):
            for name, field in schema["properties"].items():
                typed = {**field, "type": STEERING_TYPES[name]} if name in STEERING_TYPES else field
                properties[name] = {"type": typed["type"]} if self.terse else brief_schema(typed)
            required += schema.get("required", [])
        if self.effect == "adds" and "Idempotency-Key" in operation.headers:
            description = "A random UUID. A repeat with it adds nothing."
            properties[_RETRY_KEY] = {"type": "string", "description": description}
        return {"type": "object", "properties": properties, "required": required}


def hints(effect: Effect) -> dict[str, bool]:
    read_only, idempotent, destructive = _READ_ONLY_IDEMPOTENT_DESTRUCTIVE[effect]
    of_writes = {"destructiveHint": destructive} | ({"idempotentHint": True} if idempotent else {})
    return {"readOnlyHint": read_only, **({} if read_only else of_writes)}


def _text(arguments: dict[str, Any], name: str, required: bool = False) -> str:
    value = arguments.pop(name, None)
    if not isinstance(value, str) and (required or value is not None):
        raise invalid(
            name, f"{name} is required." if value is None else f"{name} must be a string."
        )
    return (value or "").strip()


def brief_schema(schema: dict[str, Any]) -> dict[str, Any]:
    brief = {keyword: value for keyword, value in schema.items() if keyword not in _UNSPOKEN}
    if brief.get("minimum") in (0, 1):
        del brief["minimum"]
    if "items" in brief:
        brief["items"] = brief_schema(brief["items"])
    if "properties" in brief:
        brief["properties"] = {
            name: brief_schema(field) for name, field in brief["properties"].items()
        }
    return brief
