"""JSON-RPC for MCP, with no state, in both eras of the protocol.

Up to 2025-11-25 a client begins with `initialize`. From 2026-07-28 there is no handshake: each
request states its version in `params._meta`, and over HTTP repeats its routing in headers.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, near_miss
from agentcron.entrypoints.mcp.arguments import from_json_text
from agentcron.entrypoints.operations.operation import Answer
from agentcron.entrypoints.shapes.views.service import VERSION

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18")
STATELESS_VERSION = "2026-07-28"
VERSIONS = [STATELESS_VERSION, *HANDSHAKE_VERSIONS]

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_META = "io.modelcontextprotocol/"
_ENVELOPE_LEVELS = 2
SERVER = {"name": "agentcron", "version": VERSION}
_CACHING = {"ttlMs": 300_000, "cacheScope": "private"}

Json = dict[str, Any]
Header = Callable[[str], str | None]


class Toolbox(Protocol):
    """The tools that one client gets."""

    def instructions(self) -> str: ...
    def definitions(self) -> list[Json]: ...
    def call(self, name: str, arguments: Json, request_id: object) -> Json: ...
    def cancel(self, request_id: object) -> None: ...


class RpcError(Exception):
    def __init__(self, code: int, message: str, *, status: int = 400, data: Any = None) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def respond(toolbox: Toolbox, raw: bytes, header: Header | None = None) -> Answer:
    """The answer to one message. `header` reads the request's, on a transport that has them."""
    request_id = None
    try:
        message = _read(raw)
        request_id, method = message.get("id"), message.get("method")
        params = message.get("params") or {}
        if "id" not in message or "method" not in message:  # A notification, or a response.
            if method == "notifications/cancelled":
                toolbox.cancel(params.get("requestId"))
            return Answer(202, None)
        stateless = _is_stateless(header, method, params)
        result = _result(toolbox, method, params, request_id, stateless)
    except RpcError as problem:
        return Answer(problem.status, {"jsonrpc": "2.0", "id": request_id, "error": problem.error})
    return Answer(200, {"jsonrpc": "2.0", "id": request_id, "result": result})


def tool_result(answer: Answer, warning: str | None = None) -> Json:
    # Text only: one client throws on structured content beside an error.
    text = json_text.compact({} if answer.body is None else answer.body)
    result = {"content": [{"type": "text", "text": text}], "isError": answer.status >= 400}
    return with_warning(result, warning)


def with_warning(result: Json, warning: str | None) -> Json:
    """The result, with this warning or with none after its JSON."""
    after = [{"type": "text", "text": f"Warning: {warning}"}] if warning else []
    return result | {"content": [result["content"][0], *after]}


def no_such_tool(name: str, known: Iterable[str]) -> RpcError:
    message = f"There is no tool {name[:80]!r}.{near_miss(name, known)}"
    return RpcError(INVALID_PARAMS, message, status=200)


def _read(raw: bytes) -> Json:
    try:
        message = json_text.decode(raw, wrapping_levels=_ENVELOPE_LEVELS)
    except Refusal as refusal:
        raise RpcError(PARSE_ERROR, refusal.message) from None
    if not (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and type(message.get("id", 0)) in (str, int)
        and isinstance(message.get("params") or {}, dict)
        and (isinstance(message.get("method"), str) or message.keys() & {"result", "error"})
    ):
        raise RpcError(
            INVALID_REQUEST, "Send one JSON-RPC 2.0 message: {jsonrpc, id, method, params}."
        )
    return message


def _result(
    toolbox: Toolbox, method: object, params: Json, request_id: object, stateless: bool
) -> Json:
    result: Json
    match method, stateless:
        case "initialize", False:
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
            result = {"protocolVersion": agreed, "serverInfo": SERVER, **_about(toolbox)}
        case "ping", False:
            result = {}
        case "server/discover", True:
            result = {"supportedVersions": VERSIONS, **_about(toolbox), **_CACHING}
        case "tools/list", _:
            result = {"tools": _list_tools(toolbox), **(_CACHING if stateless else {})}
        case "tools/call", _:
            result = _call_tool(toolbox, params, request_id)
        case _:
            message = "This server has tools only: use tools/list and tools/call."
            raise RpcError(METHOD_NOT_FOUND, message, status=404 if stateless else 200)
    if stateless:
        result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": SERVER}}
    return result


def _is_stateless(header: Header | None, method: object, params: Json) -> bool:
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    in_header = header("MCP-Protocol-Version") if header else None
    stated = meta.get(f"{_META}protocolVersion")
    if stated is None and in_header != STATELESS_VERSION:
        if in_header not in (None, *HANDSHAKE_VERSIONS) and method != "initialize":
            raise _unsupported(in_header)
        return False
    if stated is None or not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        needed = f"{_META}protocolVersion and {_META}clientCapabilities"
        raise RpcError(INVALID_PARAMS, f"params._meta must have {needed}.")
    mirrored = {"MCP-Protocol-Version": stated, "Mcp-Method": method}
    if method == "tools/call":
        mirrored["Mcp-Name"] = params.get("name")
    for name, value in mirrored.items():
        if header and header(name) != value:
            raise RpcError(HEADER_MISMATCH, f"The {name} header must match the body.")
    if stated != STATELESS_VERSION:
        raise _unsupported(stated)
    return True


def _unsupported(version: object) -> RpcError:
    data = {"supported": VERSIONS, "requested": version}
    return RpcError(UNSUPPORTED_VERSION, f"Use one of {', '.join(VERSIONS)}.", data=data)


def _about(toolbox: Toolbox) -> Json:
    return {"capabilities": {"tools": {}}, "instructions": toolbox.instructions()}


def _list_tools(toolbox: Toolbox) -> list[Json]:
    try:
        return toolbox.definitions()
    except Refusal as refusal:
        raise RpcError(INVALID_REQUEST, refusal.message, status=200) from None


def _call_tool(toolbox: Toolbox, params: Json, request_id: object) -> Json:
    try:
        arguments = from_json_text("arguments", params.get("arguments")) or {}
    except Refusal as refusal:
        raise RpcError(INVALID_PARAMS, refusal.message, status=200) from None
    if not isinstance(arguments, dict):
        raise RpcError(INVALID_PARAMS, "arguments must be an object.", status=200)
    return toolbox.call(str(params.get("name")), arguments, request_id)
