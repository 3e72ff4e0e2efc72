import json

STATELESS = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def rpc(world, method, params=None, headers=None):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return world.client.simulate_post("/mcp", json=message, headers=headers)


def tool(world, tool_name, /, headers=None, **arguments):
    """The REST body, which has `error` exactly when the result is marked as one."""
    result = rpc(world, "tools/call", {"name": tool_name, "arguments": arguments}, headers).json
    body = json.loads(result["result"]["content"][0]["text"])
    assert result["result"]["isError"] == ("error" in body)
    return body
