"""`agentcron mcp`, as a client starts it, against the user's own service."""

import asyncio
import json
import subprocess
import sys

import mcp
import pytest

from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from tests.support.person import Person
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import clean_environment

pytestmark = pytest.mark.integration

COMMAND = [sys.executable, "-m", "agentcron", "mcp", "--to", "shout"]


@pytest.fixture
def person(tmp_path):
    with Person(tmp_path) as person:
        person.run("target", "add", "shout", "--", "tr", "a-z", "A-Z")
        yield person


def converse(person, mode, talk):
    async def connect():
        server = mcp.StdioServerParameters(
            command=COMMAND[0],
            args=COMMAND[1:],
            env=clean_environment() | person.variables,
            cwd=person.folder,
        )
        async with asyncio.timeout(PATIENCE_SEC), mcp.Client(server, mode=mode) as client:

            async def call(tool, /, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error and len(result.content) == 1, result
                return json.loads(result.content[0].text)

            assert [tool.name for tool in (await client.list_tools()).tools] == list(TARGET_TOOLS)
            await talk(call)
            return client.protocol_version

    return asyncio.run(connect())


def test_the_python_client_finds_what_an_earlier_conversation_set(person):
    async def first(call):
        await call("schedule_job", name="now", when="in 1 second", prompt="hello")
        made = await call("schedule_job", name="standup", when="weekdays at 9", prompt="Go")
        assert made["schedule"] == "At 09:00, on Monday to Friday (Asia/Tokyo)"

    async def second(call):
        while "HELLO" not in str(await call("show_job", name="now")):
            await asyncio.sleep(0.05)
        assert [job["name"] for job in (await call("find_jobs"))["jobs"]] == ["standup"]
        await call("cancel_job", name="standup")

    assert converse(person, "legacy", first) == "2025-11-25"
    assert converse(person, "auto", second) == "2026-07-28"
    assert "HELLO" in person.run("logs", "now") and "standup" not in person.run("job", "list")


def test_only_protocol_is_printed_even_for_bad_lines_and_a_stopped_service(person):
    def call(name, /, **arguments):
        params = {"name": name, "arguments": arguments}
        return json.dumps({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": params})

    assert "Did you mean 'shout'" in person.run("mcp", "--to", "shout", "shoot", status=1)
    person.run("down")
    lines = [
        "\ufeff" + call("schedule_job", name="a", when="every minute", prompt="é\n"),
        "",
        "not json",
        '{"jsonrpc": "2.0", "method": "notifications/initialized"}',
        call("create_job"),
        call("show_job", name="x" * 600_000),
        call("find_jobs"),
    ]
    done = subprocess.run(
        [*COMMAND, "--max-wakeups-per-day", "1440"],
        input="\r\n".join(lines).encode(),
        env=clean_environment(),
        cwd=person.folder,
        capture_output=True,
        check=True,
    )
    made, unread, unknown, large, found = map(json.loads, done.stdout.splitlines())
    assert not made["result"]["isError"] and "agentcron up" in made["result"]["content"][1]["text"]
    assert (unread["error"]["code"], unknown["error"]["code"]) == (-32700, -32602)
    assert large["result"]["isError"]
    assert json.loads(found["result"]["content"][0]["text"])["jobs"][0]["prompt"] == "é\n"
