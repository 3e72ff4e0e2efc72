"""The official MCP clients get from nothing to a signed trigger, in both protocol eras."""

import asyncio
import json
import subprocess
import sys

import mcp
import pytest

from agentcron.entrypoints.mcp.catalog import JOB_TOOLS
from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from tests.support.person import Person
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import clean_environment

pytestmark = [
    pytest.mark.integration,
    pytest.mark.timeout(300),  # The first to need them installs the npm packages.
    pytest.mark.parametrize(
        ("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")]
    ),
]


def check(seen, version, receiver):
    assert (seen["version"], seen["tools"]) == (version, list(JOB_TOOLS))
    assert (seen["refused"]["isError"], seen["refused"]["error"]) == (True, "invalid_request")
    assert not seen["claimed"]["isError"]
    assert receiver.next_trigger().is_signed_with(seen["claimed"]["hmac_secret"])


def test_the_python_client(service, mcp_url, receiver, mode, version):
    async def register():
        async with asyncio.timeout(PATIENCE_SEC), mcp.Client(mcp_url, mode=mode) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return {"isError": result.is_error, **json.loads(result.content[0].text)}

            tools = [tool.name for tool in (await client.list_tools()).tools]
            webhook = {"webhook_url": receiver.url}
            refused = await call("create_job", **webhook, schedule={"interval_sec": 1})
            job = await call("create_job", **webhook, schedule=service.soon(2000))
            setup = {"job_id": job["job_id"], "setup_token": job["setup_token"]}
            while job["status"] == "pending_verification":
                await asyncio.sleep(0.05)
                job = await call("claim_credentials", **setup)
            agreed = client.protocol_version
            return {"version": agreed, "tools": tools, "refused": refused, "claimed": job}

    check(asyncio.run(register()), version, receiver)


def test_the_typescript_client(node_project, mcp_url, receiver, mode, version):
    command = ["node", node_project / "client.mjs", mcp_url, mode, receiver.url]
    check(json.loads(subprocess.check_output(command, timeout=PATIENCE_SEC)), version, receiver)


def test_the_typescript_client_on_standard_input(node_project, tmp_path, mode, version):
    server = [sys.executable, "-m", "agentcron", "mcp", "--to", "say"]
    with Person(tmp_path) as person:
        person.run("target", "add", "say", "--", "cat")
        printed = subprocess.check_output(
            ["node", node_project / "stdio_client.mjs", mode, *server],
            cwd=tmp_path,
            env=clean_environment(),
            timeout=PATIENCE_SEC,
        )
    seen = json.loads(printed)
    assert (seen["version"], seen["tools"]) == (version, list(TARGET_TOOLS))
    assert (seen["refused"]["isError"], seen["refused"]["limit"]) == (True, 200)
    assert ([job["name"] for job in seen["found"]["jobs"]], seen["left"]["jobs"]) == (["tea"], [])
