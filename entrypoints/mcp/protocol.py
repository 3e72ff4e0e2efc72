"""JSON-RPC for MCP, with no state, in both eras of the protocol.

Up to 2025-11-25 a client begins with `initialize`. From 2026-07-28 there is no handshake: each
request states its version in `params._meta`, and repeats its routing in headers.
"""

from typing import Any

import msgspec

from agentcron.core.access.authority import authenticate
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, near_miss
from agentcron.entrypoints.mcp import cancelling
from agentcron.entrypoints.mcp.arguments import from_json_text
from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.operations.operation import Answer, Incoming
from agentcron.entrypoints.shapes.views.service import VERSION

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18")
STATELESS_VERSION = "2026-07-28"
VERSIONS = [STATELESS_VERSION, *HANDSHAKE_VERSIONS]

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_META = "io.modelcontextprotocol/"
_ENVELOPE_LEVELS = 2
_SERVER = {"name": "agentcron", "version": VERSION}
_CACHING = {"ttlMs": 300_000, "cacheScope": "private"}

Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, code: int, message: str, *, status: int = 400, data: Any = None) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def discovery(public_url: str) -> Json:
    return {
        **_SERVER,
        "description": "Signed, retried, logged webhook triggers on a schedule.",
        "url": f"{public_url}/mcp",
        "transport": "streamable-http",
        "protocol_versions": VERSIONS,
        "authentication": "None. With X-Api-Key, there are also tools for named schedules.",
        "tools": list(JOB_TOOLS),
        "documentation": f"{public_url}/llms.txt",
    }


def respond(connection: Incoming) -> Answer:
    request_id = None
    try:
        message = _read(connection.raw_body)
        request_id, method = message.get("id"), message.get("method")
        params = message.get("params") or {}
        if "id" not in message or "method" not in message:  # A notification, or a response.
            if method == "notifications/cancelled":
                cancelling.cancel(connection, params.get("requestId"))
            return Answer(202, None)
        result = _result(connection, method, params, request_id)
    except RpcError as problem:
        return Answer(problem.status, {"jsonrpc": "2.0", "id": request_id, "error": problem.error})
    headers = cancelling.new_session_headers(connection) if method == "initialize" else {}
    return Answer(200, {"jsonrpc": "2.0", "id": request_id, "result": result}, headers)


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


def _result(connection: Incoming, method: object, params: Json, request_id: object) -> Json:
    stateless = _is_stateless(connection, method, params)
    about = {"capabilities": {"tools": {}}, "instructions": _instructions(connection)}
    result: Json
    match method, stateless:
        case "initialize", False:
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
            result = {"protocolVersion": agreed, "serverInfo": _SERVER, **about}
        case "ping", False:
            result = {}
        case "server/discover", True:
            result = {"supportedVersions": VERSIONS, **about, **_CACHING}
        case "tools/list", _:
            result = {"tools": _list_tools(connection), **(_CACHING if stateless else {})}
        case "tools/call", _:
            result = _call_tool(connection, params, request_id)
        case _:
            message = "This server has tools only: use tools/list and tools/call."
            raise RpcError(METHOD_NOT_FOUND, message, status=404 if stateless else 200)
    if stateless:
        result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
    return result


def _is_stateless(connection: Incoming, method: object, params: Json) -> bool:
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    header, stated = connection.header("MCP-Protocol-Version"), meta.get(f"{_META}protocolVersion")
    if stated is None and header != STATELESS_VERSION:
        if header not in (None, *HANDSHAKE_VERSIONS) and method != "initialize":
            raise _unsupported(header)
        return False
    if stated is None or not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        needed = f"{_META}protocolVersion and {_META}clientCapabilities"
        raise RpcError(INVALID_PARAMS, f"params._meta must have {needed}.")
    mirrored = {"MCP-Protocol-Version": stated, "Mcp-Method": method}
    if method == "tools/call":
        mirrored["Mcp-Name"] = params.get("name")
    for name, value in mirrored.items():
        if connection.header(name) != value:
            raise RpcError(HEADER_MISMATCH, f"The {name} header must match the body.")
    if stated != STATELESS_VERSION:
        raise _unsupported(stated)
    return True


def _unsupported(version: object) -> RpcError:
    data = {"supported": VERSIONS, "requested": version}
    return RpcError(UNSUPPORTED_VERSION, f"Use one of {', '.join(VERSIONS)}.", data=data)


def _instructions(connection: Incoming) -> str:
    return (
        "Wakes a webhook on a schedule. Call create_job, then claim_credentials or "
        "verify_challenge, and store what they return. With no URL, give create_job "
        "delivery: inbox, then call take_trigger and complete_run. Pass a job's token to each "
        "tool that takes one, unless it is sent as a Bearer header. To check "
        f"signatures, read {connection.engine.deployment.link('/llms.txt')}"
    )


def _list_tools(connection: Incoming) -> list[Json]:
    tools = JOB_TOOLS
    if connection.api_key:
        try:
            connection.engine.transact(lambda tx: authenticate(tx, connection.api_key))
        except Refusal as refusal:
            raise RpcError(INVALID_REQUEST, refusal.message, status=200) from None
        tools = JOB_TOOLS | AGENT_TOOLS
    return [tool.definition for tool in tools.values()]


def _call_tool(connection: Incoming, params: Json, request_id: object) -> Json:
    tools = JOB_TOOLS | AGENT_TOOLS
    name = str(params.get("name"))
    if name not in tools:
        message = f"There is no tool {name[:80]!r}.{near_miss(name, tools)}"
        raise RpcError(INVALID_PARAMS, message, status=200)
    try:
        arguments = from_json_text("arguments", params.get("arguments")) or {}
    except Refusal as refusal:
        raise RpcError(INVALID_PARAMS, refusal.message, status=200) from None
    if not isinstance(arguments, dict):
        raise RpcError(INVALID_PARAMS, "arguments must be an object.", status=200)
    answer = tools[name].answer(connection, arguments, request_id)
    # Text only: one client throws on structured content beside an error.
    text = msgspec.json.encode({} if answer.body is None else answer.body).decode()
    return {"content": [{"type": "text", "text": text}], "isError": answer.status >= 400}
