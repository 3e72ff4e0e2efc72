"""/llms.txt: the whole flow for a caller who knows only the base URL."""

import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from agentcron.core.base import json_text
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs.lifecycle import FAILURES_TO_DISABLE
from agentcron.core.jobs.settings import MAX_PAYLOAD_BYTES
from agentcron.core.jobs.verification import CHALLENGE_LIFETIME_MS
from agentcron.core.policy import Policy
from agentcron.core.schedules.parsing import MIN_INTERVAL_SEC
from agentcron.core.wire import signing
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.operations.jobs import owned
from agentcron.entrypoints.operations.operation import JOBS_BODY_LIMIT_BYTES, Operation
from agentcron.entrypoints.shapes.schemas.jobs import AgentWork, EditJob, JobInput
from agentcron.entrypoints.shapes.schemas.json_schema import json_schema

_TOKEN_NEEDED = (
    ' This service needs "Authorization: Bearer <registration token>": ask its operator.'
)
_GATE_CLOSED = "\nSchedule writes are off here, until the operator sets API_CONFIGURATION_ENABLED."
# The networks themselves are not for strangers to learn.
_PRIVATE_ALLOWED = "\n   This service also reaches some private networks, by http or https."


def guide(public_url: str, policy: Policy) -> str:
    return _template().substitute(
        _fixed_parts(),
        base=public_url,
        private=_PRIVATE_ALLOWED if policy.guard.allows_private else "",
        registration=_TOKEN_NEEDED if policy.registration_token else "",
        gate="" if policy.configuration_enabled else _GATE_CLOSED,
        limits=_bullets(_limits(policy)),
    )


@cache
def _template() -> Template:
    return Template(files(__package__).joinpath("llms.txt").read_text(encoding="utf-8"))


@cache
def _fixed_parts() -> dict[str, object]:
    fields = json_schema(JobInput())["properties"]
    work = json_schema(AgentWork())["properties"]
    routes = [op for op in OPERATIONS.values() if op.access == "management_token"]
    return {
        "challenge_minutes": CHALLENGE_LIFETIME_MS // MINUTE_MS,
        "min_interval_sec": MIN_INTERVAL_SEC,
        "failures": FAILURES_TO_DISABLE,
        "fields": _bullets([_field(name, fields[name]) for name in fields if name != "schedule"]),
        "owner_routes": _bullets([_route(operation) for operation in owned.routes]),
        "work_fields": _bullets([_field(name, field) for name, field in work.items()]),
        "job_routes": _bullets([_route(operation) for operation in routes]),
        "header_signed_string": signing.HEADER_SIGNED_STRING,
        "body_signed_string": signing.BODY_SIGNED_STRING,
        **_test_vector(),
    }


def _route(operation: Operation) -> str:
    line = f"{operation.method} {operation.path}: {operation.summary}"
    for place, schema in ("Query", operation.query), ("Body", operation.body):
        if schema and not isinstance(schema, EditJob):  # Its fields have a section of their own.
            line += f" {place}: {', '.join(schema.load_fields)}."
    return line


def _field(name: str, schema: dict[str, Any]) -> str:
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if "minimum" in schema:
        kind = f"{schema['minimum']} to {schema['maximum']}"
    elif "properties" in schema:
        kind = "{" + ", ".join(schema["properties"]) + "}"
    choices = filter(None, schema.get("enum", [kind]))
    return f"{name} ({' | '.join(choices)}): {schema['description']}"


def _limits(policy: Policy) -> list[str]:
    limits = [
        f"{JOBS_BODY_LIMIT_BYTES} bytes in a request, and {MAX_PAYLOAD_BYTES} in a payload",
        f"Runs are kept for {policy.retention_days} days",
        f"Per agent: {policy.max_schedules} schedules, {policy.max_enabled_schedules} enabled, "
        f"{policy.max_runs_per_day} recurring runs a day",
        f"An agent's timer must be at least {policy.timer_lead_sec} s ahead",
    ]
    if policy.creates_per_minute and not policy.registration_token:
        limits.append(f"{policy.creates_per_minute} new jobs a minute from one address")
    if policy.pending_per_host and not policy.registration_token:
        limits.append(f"{policy.pending_per_host} unverified jobs for one webhook host")
    if policy.admission_enabled:
        limits.append(f"{policy.requests_per_minute} requests a minute for each API key")
    return limits


def _test_vector() -> dict[str, object]:
    secret, timestamp, delivery_id = "acs_example", 1798794000, "dlv_example"
    body = '{"type":"trigger","delivery_id":"dlv_example","payload":{"n":1.0,"a":"é"}}'
    canonical = json_text.canonical(json.loads(body))
    signed = secret, timestamp, delivery_id
    return {
        "vector_secret": secret,
        "vector_timestamp": timestamp,
        "vector_delivery_id": delivery_id,
        "vector_body": body,
        "vector_header_signature": signing.header_signature(*signed, body.encode()),
        "vector_canonical": canonical.decode(),
        "vector_body_signature": signing.body_signature(*signed, canonical),
    }


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
