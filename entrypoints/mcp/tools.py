"""A tool is an operation with its path, token, query and body flattened into one object."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from agentcron.core import json_text
from agentcron.core.errors import Refusal, invalid, near_miss
from agentcron.entrypoints.api.catalog import OPERATIONS
from agentcron.entrypoints.api.http import too_large
from agentcron.entrypoints.api.operation import Call, Incoming, Operation
from agentcron.entrypoints.api.schemas.json_schema import json_schema
from agentcron.entrypoints.mcp.operations import routes

Effect = Literal["reads", "adds", "sets", "destroys", "replaces"]
_READ_ONLY_IDEMPOTENT_DESTRUCTIVE: dict[Effect, tuple[bool, bool, bool]] = {
    "reads": (True, True, False),
    "adds": (False, False, False),
    "sets": (False, True, False),
    "destroys": (False, True, True),
    "replaces": (False, False, True),
}
_RETRY_KEY = "idempotency_key"
_SOURCE_OF_TOKEN = {
    "setup_token": "create_job",
    "management_token": "claim_credentials or verify_challenge",
}
# Each word of a schema costs the caller context, and a refusal states these when they matter.
_UNSPOKEN = ("minLength", "maxLength", "additionalProperties")


@dataclass(frozen=True)
class Tool:
    name: str
    operation: Operation
    effect: Effect
    advice: str = ""

    @cached_property
    def definition(self) -> dict[str, Any]:
        read_only, idempotent, destructive = _READ_ONLY_IDEMPOTENT_DESTRUCTIVE[self.effect]
        hints = {"idempotentHint": idempotent, "destructiveHint": destructive}
        return {
            "name": self.name,
            "description": f"{self.operation.summary} {self.advice}".strip(),
            "inputSchema": self._input_schema,
            "annotations": {"readOnlyHint": read_only, **hints},
        }

    def call(self, connection: Incoming, arguments: dict[str, Any]) -> Call:
        """The call that REST would have made. `connection` has the headers and the address."""
        known = self._input_schema["properties"]
        for name in arguments.keys() - known:
            hint = near_miss(name, known) or f" The arguments are {', '.join(known) or 'none'}."
            raise invalid(name[:80], f"{name[:80]} is not accepted here.{hint}")
        rest = dict(arguments)
        path = {name: _text(rest, argument, True) for argument, name in self._path.items()}
        bearer = _text(rest, self.operation.access) or connection.bearer
        if not bearer and (source := _SOURCE_OF_TOKEN.get(self.operation.access)):
            raise Refusal("unauthorized", f"Give the {self.operation.access} from {source}.")
        headers = {
            "x-api-key": connection.api_key or "",
            "idempotency-key": _text(rest, _RETRY_KEY),
        }
        query_fields = self.operation.query.load_fields if self.operation.query else {}
        query = {name: rest.pop(name) for name in query_fields if name in rest}
        body = json_text.compact(rest).encode()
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
        return {own_id if place == "id" else place: place for place in places}

    @cached_property
    def _input_schema(self) -> dict[str, Any]:
        operation = self.operation
        properties: dict[str, Any] = {name: {"type": "string"} for name in self._path}
        if operation.access in _SOURCE_OF_TOKEN:
            description = "Needed, unless sent as a Bearer header."
            properties[operation.access] = {"type": "string", "description": description}
        required = list(self._path)
        for schema in map(json_schema, (operation.query, operation.body)):
            properties |= {name: _brief(field) for name, field in schema["properties"].items()}
            required += schema.get("required", [])
        if self.effect == "adds" and "Idempotency-Key" in operation.headers:
            description = "A random UUID. Repeating a call with it makes no second copy."
            properties[_RETRY_KEY] = {"type": "string", "description": description}
        return {"type": "object", "properties": properties, "required": required}


def _text(arguments: dict[str, Any], name: str, required: bool = False) -> str:
    value = arguments.pop(name, None)
    if not isinstance(value, str) and (required or value is not None):
        raise invalid(
            name, f"{name} is required." if value is None else f"{name} must be a string."
        )
    return (value or "").strip()


def _brief(schema: dict[str, Any]) -> dict[str, Any]:
    brief = {keyword: value for keyword, value in schema.items() if keyword not in _UNSPOKEN}
    if "properties" in brief:
        brief["properties"] = {name: _brief(field) for name, field in brief["properties"].items()}
    return brief


_ALL = OPERATIONS | {operation.id: operation for operation in routes}


def _tools(*rows: tuple[str, str, Effect] | tuple[str, str, Effect, str]) -> dict[str, Tool]:
    return {row[0]: Tool(row[0], _ALL[row[1]], *row[2:]) for row in rows}


JOB_TOOLS = _tools(
    (
        "create_job",
        "createJob",
        "adds",
        'If the webhook answers it with {"challenge": <same value>}, call claim_credentials. '
        "Otherwise pass the value to verify_challenge. Nothing fires until then. Each trigger is "
        'a POST of {"type": "trigger", "delivery_id", "payload", ...}: answer 2xx. Its header '
        "X-Cronjob-Signature is v1=<hex HMAC-SHA256>, keyed with the whole hmac_secret, over "
        "v1:{X-Cronjob-Timestamp}:{X-Cronjob-Delivery-Id}:{raw body}",
    ),
    ("verify_challenge", "verifyChallenge", "adds"),
    (
        "claim_credentials",
        "getVerification",
        "adds",
        "Store them. While pending, call each second.",
    ),
    ("retry_challenge", "retryVerification", "adds"),
    ("list_jobs", "listJobs", "reads"),
    ("get_job", "getJob", "reads"),
    ("update_job", "updateJob", "sets"),
    ("pause_job", "pauseJob", "sets"),
    ("resume_job", "resumeJob", "sets"),
    ("delete_job", "deleteJob", "destroys"),
    ("get_deliveries", "listRuns", "reads"),
    ("get_run", "getRun", "reads"),
    ("get_stats", "getStats", "reads"),
    ("rotate_secret", "rotateSecret", "replaces"),
    ("rotate_token", "rotateToken", "replaces"),
    ("preview_schedule", "previewSchedule", "reads"),
    ("get_status", "getStatus", "reads"),
)
AGENT_TOOLS = _tools(
    ("list_agents", "listAgents", "reads", "Each id is an agent_id for the other tools."),
    ("list_schedules", "listSchedules", "reads"),
    ("set_schedule", "setSchedule", "sets", "Give an expression, or a run_at for a timer."),
    ("delete_schedule", "deleteScheduleByKey", "destroys"),
    ("list_agent_runs", "listAgentRuns", "reads"),
)
