"""The calls with which `apply` notes what each file made. They are not part of `Client`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agentcron.core.management.file_marks import MARKS_PER_CALL
from agentcron.entrypoints.client.client import Client

_PATH = "/v1/file-marks"


def read_marks(client: Client) -> Iterator[Mapping[str, str]]:
    query: dict[str, Any] = {}
    while True:
        page = client._send("GET", _PATH, query=query)
        yield from page["marks"]
        if page["next_cursor"] is None:
            return
        query = {"cursor": page["next_cursor"]}


def write_marks(client: Client, marks: Sequence[Mapping[str, str | None]]) -> None:
    for start in range(0, len(marks), MARKS_PER_CALL):
        client._send("POST", _PATH, {"marks": marks[start : start + MARKS_PER_CALL]})
