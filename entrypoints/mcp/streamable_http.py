"""MCP at `/mcp`, where each POST is one message and gets one JSON answer."""

from collections.abc import Mapping
from typing import Any

from agentcron.entrypoints.mcp import cancelling, protocol
from agentcron.entrypoints.mcp.catalog import JOB_TOOLS
from agentcron.entrypoints.mcp.toolboxes import toolbox_for
from agentcron.entrypoints.operations.operation import Answer, Incoming


def discovery(public_url: str) -> protocol.Json:
    return {
        **protocol.SERVER,
        "description": "Signed, retried, logged webhook triggers on a schedule.",
        "url": f"{public_url}/mcp",
        "transport": "streamable-http",
        "protocol_versions": protocol.VERSIONS,
        "authentication": "None. With X-Api-Key, the tools are for its targets or its agents.",
        "tools": list(JOB_TOOLS),
        "documentation": f"{public_url}/llms.txt",
    }


def respond(connection: Incoming, query: Mapping[str, Any]) -> Answer:
    toolbox = toolbox_for(connection, query)
    answer = protocol.respond(toolbox, connection.raw_body, connection.header)
    is_handshake = answer.body and "protocolVersion" in answer.body.get("result", ())
    return answer._replace(
        headers=cancelling.new_session_headers(connection) if is_handshake else {}
    )
