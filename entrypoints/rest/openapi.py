"""The OpenAPI document, generated from the operations that are served."""

import re
from functools import cache
from types import NoneType, UnionType
from typing import Any, NotRequired, TypedDict, Union, get_args, get_origin

import msgspec

from agentcron.core.agents.revisions import CONTRACT_VERSION
from agentcron.core.wire import signing
from agentcron.core.wire.messages import Trigger, UrlVerification
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.operations.failures import STATUS_OF
from agentcron.entrypoints.operations.operation import Access, Operation
from agentcron.entrypoints.shapes.schemas.json_schema import OPENAPI_VERSION, json_schema
from agentcron.entrypoints.shapes.views.agents import AgentView, ConfigurationView
from agentcron.entrypoints.shapes.views.integrations import IntegrationDetail
from agentcron.entrypoints.shapes.views.jobs import JobView
from agentcron.entrypoints.shapes.views.owned import OwnedJob
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule
from agentcron.entrypoints.shapes.views.service import VERSION

Json = dict[str, Any]

_SECURITY: dict[Access, list[Json]] = {
    "public": [],
    "registration_token": [{}, {"registrationToken": []}],
    "setup_token": [{"setupToken": []}],
    "management_token": [{"managementToken": []}, {"apiKey": []}, {"apiKeyAsBearer": []}],
    "api_key": [{"apiKey": []}, {"apiKeyAsBearer": []}],
}
_API_KEY = "act_ak_…, from the operator."
_BEARERS = {
    "registrationToken": "Needed only where the operator has set one.",
    "setupToken": "act_st_…, from creating the job.",
    "managementToken": "act_mt_…, issued once the webhook is verified, or with an inbox.",
    "apiKeyAsBearer": _API_KEY,
}
_TRIGGER_HEADERS = {
    "X-Cronjob-Delivery-Id": "The same on every attempt of a run.",
    "X-Cronjob-Attempt": "From 1.",
    "X-Cronjob-Scheduled-At": "The run's occurrence.",
    "X-Cronjob-Timestamp": "Unix seconds at sending. Refuse one that is over 300 s off.",
    "X-Cronjob-Signature": f"v1=<hex> per secret: HMAC-SHA256 of {signing.HEADER_SIGNED_STRING}",
    "webhook-id": "Standard Webhooks.",
    "webhook-timestamp": "Standard Webhooks.",
    "webhook-signature": "Standard Webhooks.",
}
_REQUEST_HEADERS = {
    "Idempotency-Key": "A random UUID. A repeat with it gets the first answer and changes nothing.",
    "If-Match": "The ETag that you last read, exactly as it came.",
    "X-API-Contract": f"{CONTRACT_VERSION} makes the write need If-Match and Idempotency-Key.",
}
_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}
_RESPONSE_HEADERS = {
    "ETag": ("The revision of what is returned, for If-Match.", _TEXT),
    "Idempotent-Replayed": ("true, if this answer was kept from an earlier request.", _TEXT),
    "RateLimit-Limit": ("Requests a minute for this API key, where a quota is set.", _COUNT),
    "RateLimit-Remaining": ("How many of those are left.", _COUNT),
    "RateLimit-Reset": ("Seconds until the quota is whole again.", _COUNT),
    "Retry-After": ("Seconds to wait, on a 429 or 503 that waiting will cure.", _COUNT),
    "WWW-Authenticate": ("Bearer, on a 401.", _TEXT),
}
_QUOTA_HEADERS = [name for name in _RESPONSE_HEADERS if name.startswith("RateLimit-")]
_WITH_ETAG = {JobView, OwnedJob, AgentView, ConfigurationView, NamedSchedule, IntegrationDetail}


class Error(TypedDict):
    """`message` says what to change. Some refusals have more fields."""

    error: str
    message: str
    field: NotRequired[str]
    retry_after_sec: NotRequired[int]


def openapi_document(public_url: str) -> Json:
    return {**_document(), "servers": [{"url": public_url}]}


@cache
def _document() -> Json:
    """Build the document.

    msgspec names the schema of `Page[Item]` Page_Item_, which generated clients would show.
    """
    text = re.sub(
        rb'\bPage(?:_(\w+)_|\[(\w+)\])"', rb'\1\2Page"', msgspec.json.encode(_described())
    )
    return msgspec.json.decode(text, type=Json)


def _described() -> Json:
    answers = {kind for op in OPERATIONS.values() for kind in _alternatives(op.response)}
    kinds = [Error, Trigger, UrlVerification, *sorted(answers, key=str)]
    references, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    reference_to = dict(zip(kinds, references, strict=True))
    components["Error"]["properties"]["error"]["x-status-of"] = STATUS_OF
    paths: Json = {}
    for operation in OPERATIONS.values():
        described = _operation(operation, reference_to)
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    bearers = {
        name: {"type": "http", "scheme": "bearer", "description": description}
        for name, description in _BEARERS.items()
    }
    return {
        "openapi": OPENAPI_VERSION,
        "info": {
            "title": "agentcron",
            "version": VERSION,
            "description": "Signed, retried, logged triggers on a schedule. See /llms.txt.",
        },
        "paths": paths,
        "webhooks": {
            "urlVerification": _webhook(
                "Proves that you control the URL. It is not signed.",
                'Answer {"challenge": "<the value>"}, or post that to verify_url afterwards.',
                reference_to[UrlVerification],
                {},
            ),
            "trigger": _webhook(
                "One attempt at a run.",
                "A 2xx succeeds. 408, 429 and 5xx are retried, and 410 pauses a job. With "
                'steerable, a 2xx may hold {"cronjob": {next_in_sec | next_at | stop, note}}. '
                "With completion_timeout_sec, a 202 leaves the run open for complete_url.",
                reference_to[Trigger],
                _TRIGGER_HEADERS,
            ),
        },
        "components": {
            "schemas": components,
            "headers": {
                name: {"description": description, "schema": schema}
                for name, (description, schema) in _RESPONSE_HEADERS.items()
            },
            "securitySchemes": {
                **bearers,
                "apiKey": {
                    "type": "apiKey",
                    "in": "header",
                    "name": "X-Api-Key",
                    "description": _API_KEY,
                },
            },
        },
    }


def _operation(operation: Operation, reference_to: dict[Any, Json]) -> Json:
    query = json_schema(operation.query)
    described: Json = {
        "operationId": operation.id,
        "summary": operation.summary,
        "tags": ["agents" if operation.path.startswith("/api/") else "jobs"],
        "security": _SECURITY[operation.access],
        "parameters": [
            *(_parameter(name, "path") for name in re.findall(r"\{(\w+)\}", operation.path)),
            *(
                _parameter(name, "query", name in query.get("required", ()), schema)
                for name, schema in query["properties"].items()
            ),
            *(
                {**_parameter(name, "header", needed), "description": _REQUEST_HEADERS[name]}
                for name, needed in operation.headers.items()
            ),
        ],
        "responses": _responses(operation, reference_to),
    }
    if operation.body:
        body = json_schema(operation.owner_body or operation.body)
        described["requestBody"] = {"required": "required" in body, **_content(body)}
    return described


def _responses(operation: Operation, reference_to: dict[Any, Json]) -> Json:
    def headers(*names: str) -> Json:
        quota = _QUOTA_HEADERS if operation.metered else []
        return {name: {"$ref": f"#/components/headers/{name}"} for name in (*names, *quota)}

    tagged = ["ETag"] if _WITH_ETAG.intersection(_alternatives(operation.response)) else []
    replayed = ["Idempotent-Replayed"] if "Idempotency-Key" in operation.headers else []
    success = {"description": "Done.", "headers": headers(*tagged, *replayed)}
    if bodies := [reference_to[kind] for kind in _alternatives(operation.response)]:
        success |= _content(bodies[0] if len(bodies) == 1 else {"anyOf": bodies})
    error = _content(reference_to[Error])
    refused = {"description": "Refused.", "headers": headers("Retry-After", "WWW-Authenticate")}
    failed = {"description": "Failed or unavailable.", "headers": headers("Retry-After")}
    created = {"201": success | {"description": "Created."}} if operation.may_create else {}
    return {
        str(operation.status): success,
        **created,
        "4XX": refused | error,
        "5XX": failed | error,
    }


def _webhook(summary: str, answer: str, body: Json, headers: dict[str, str]) -> Json:
    headers = {"X-Cronjob-Event": "The body's type.", "X-Cronjob-Job-Id": "job_…", **headers}
    return {
        "post": {
            "summary": summary,
            "parameters": [
                {**_parameter(name, "header"), "description": description}
                for name, description in headers.items()
            ],
            "requestBody": {"required": True, **_content(body)},
            "responses": {"2XX": {"description": answer}},
        }
    }


def _parameter(name: str, place: str, required: bool = True, schema: Json | None = None) -> Json:
    schema = schema or {"type": "string", "minLength": 1}
    return {"name": name, "in": place, "required": required, "schema": schema}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _alternatives(response: Any) -> list[Any]:
    kinds = get_args(response) if get_origin(response) in (Union, UnionType) else [response]
    return [kind for kind in kinds if kind not in (None, NoneType)]
