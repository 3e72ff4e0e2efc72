"""The tools of `agentcron mcp`, which are its service's.

The service is looked for at each call, since it may stop, start or move during a conversation.
"""

from collections.abc import Mapping
from typing import Any

import click

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.cli.service import open_service
from agentcron.entrypoints.client.relay import relay
from agentcron.entrypoints.mcp.protocol import Json, no_such_tool, tool_result, with_warning
from agentcron.entrypoints.mcp.target_tools import INSTRUCTIONS, TARGET_TOOLS
from agentcron.entrypoints.operations.operation import Answer


class RelayToolbox:
    def __init__(self, url: str | None, query: Mapping[str, Any]) -> None:
        """It fails at once if there is no such service or target."""
        self._url, self._query = url, query
        with open_service(url) as service:
            self._definitions: list[Json] = relay(service.owner, query, "tools/list", {})["tools"]
            if not {tool["name"] for tool in self._definitions} >= TARGET_TOOLS.keys():
                raise Refusal("too_old", "The service is older than this command. Upgrade it.")

    def instructions(self) -> str:
        return INSTRUCTIONS

    def definitions(self) -> list[Json]:
        return self._definitions

    def call(self, name: str, arguments: Json, request_id: object) -> Json:
        if name not in TARGET_TOOLS:
            raise no_such_tool(name, TARGET_TOOLS)
        try:
            with open_service(self._url) as service:
                params = {"name": name, "arguments": arguments}
                result: Json = relay(service.owner, self._query, "tools/call", params)
                if service.location.store != "own":
                    return result
                # From here we know at once that it has stopped or started. Its heartbeat lags.
                return with_warning(result, service.worker_warning(service.owner))
        except click.ClickException as problem:
            return tool_result(Answer(503, {"error": "unavailable", "message": problem.message}))

    def cancel(self, request_id: object) -> None:
        """None of these tools waits."""
