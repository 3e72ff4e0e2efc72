"""Passes an MCP request on to a client's service, under its key."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.client.client import Client


def relay(client: Client, query: Mapping[str, Any], method: str, params: Mapping[str, Any]) -> Any:
    """The request's result."""
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    answer = client._connection.send(
        "POST", "/mcp", client._api.headers, body=message, query=query, repeatable=False
    ).body
    if "error" in answer:
        raise Refusal("invalid_request", answer["error"]["message"])
    return answer["result"]
