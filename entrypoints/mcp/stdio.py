"""MCP on a pair of streams, where each line is one message."""

from codecs import BOM_UTF8
from typing import BinaryIO

import msgspec

from agentcron.entrypoints.mcp import protocol


def serve(toolbox: protocol.Toolbox, requests: BinaryIO, answers: BinaryIO) -> None:
    """Answer one request at a time, until the client closes its end."""
    for line in requests:
        message = line.removeprefix(BOM_UTF8).strip()
        if message and (body := protocol.respond(toolbox, message).body):
            answers.write(msgspec.json.encode(body) + b"\n")
            answers.flush()
