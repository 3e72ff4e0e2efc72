import pytest

from tests.support.mcp import META, STATELESS, rpc
from tests.support.world import PUBLIC_URL


def mirrored(method, **more):
    return {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method, **more}


@pytest.mark.parametrize(
    ("asked", "agreed"),
    [("2025-06-18", "2025-06-18"), ("2025-11-25", "2025-11-25"), ("1999-01-01", "2025-11-25")],
)
def test_the_handshake(world, asked, agreed):
    answer = rpc(world, "initialize", {"protocolVersion": asked})
    assert answer.json["result"]["protocolVersion"] == agreed
    assert answer.headers["Mcp-Session-Id"] != rpc(world, "initialize").headers["Mcp-Session-Id"]
    assert rpc(world, "ping", headers={"MCP-Protocol-Version": agreed}).json["result"] == {}


def test_without_a_handshake(world):
    found = rpc(world, "server/discover", {"_meta": META}, mirrored("server/discover")).json
    assert STATELESS in found["result"]["supportedVersions"]
    listed = rpc(world, "tools/list", {"_meta": META}, mirrored("tools/list")).json["result"]
    assert (listed["resultType"], listed["cacheScope"]) == ("complete", "private")


@pytest.mark.parametrize(
    ("meta", "headers", "code"),
    [
        (META, {}, -32020),
        (META, mirrored("tools/list", **{"Mcp-Name": "get_status"}), -32020),
        (META, mirrored("tools/call", **{"Mcp-Name": "get_job"}), -32020),
        ({}, mirrored("tools/call", **{"Mcp-Name": "get_status"}), -32602),
        ({}, {"MCP-Protocol-Version": "2030-01-01"}, -32022),
        (
            META | {"io.modelcontextprotocol/protocolVersion": "2030-01-01"},
            mirrored(
                "tools/call", **{"Mcp-Name": "get_status", "MCP-Protocol-Version": "2030-01-01"}
            ),
            -32022,
        ),
    ],
)
def test_a_bad_envelope_is_a_400(world, meta, headers, code):
    answer = rpc(world, "tools/call", {"name": "get_status", "_meta": meta}, headers)
    assert (answer.status_code, answer.json["error"]["code"], answer.json["id"]) == (400, code, 1)


@pytest.mark.parametrize(
    ("raw", "code"),
    [
        ("{", -32700),
        ("[" * 9000, -32700),
        ("[]", -32600),
        ('{"jsonrpc": "2.0", "id": 1}', -32600),
        ('{"jsonrpc": "2.0", "id": {}, "method": "ping"}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": 5}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "prompts/list"}', -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": []}}', -32602),
    ],
    ids=lambda value: str(value)[:70],
)
def test_malformed_messages(world, raw, code):
    answer = world.client.simulate_post("/mcp", body=raw)
    assert answer.json["error"]["code"] == code


def test_http_rules(world):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    accepted = world.client.simulate_post("/mcp", json=notification)
    assert (accepted.status_code, accepted.content) == (202, b"")
    assert [world.call(method, "/mcp").status_code for method in ("GET", "DELETE")] == [405, 405]
    assert rpc(world, "ping", headers={"Origin": "https://evil.example"}).status_code == 403
    assert world.call("GET", "/.well-known/mcp").json["url"] == f"{PUBLIC_URL}/mcp"
