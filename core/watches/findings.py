"""What reading a source's reply comes to. The reading is done away from the worker's loop."""

from collections.abc import Callable
from functools import partial

import msgspec

from agentcron.core.base.errors import Refusal
from agentcron.core.ports.parser import Read
from agentcron.core.ports.transport import Reply
from agentcron.core.wire.messages import ChangeKind, FeedEntry
from agentcron.core.wire.replies import readable

_KEPT_HEADERS = ("etag", "last-modified", "date")


class Snapshot(msgspec.Struct, omit_defaults=True):
    """How a source stood, as far as is needed to say later what has changed."""

    kind: ChangeKind
    text: str | None = None
    """None for a feed, or if it is too large to keep."""
    entry_ids: list[str] = []
    """Of every entry that the feed has had, oldest first."""
    entries: dict[str, FeedEntry] = {}
    """Those that had yet to be delivered, since they may drop off the feed before that."""


class Finding(msgspec.Struct, omit_defaults=True):
    identity: str = ""
    """Equal for two replies if, and only if, there is no change between them."""
    size_bytes: int = 0
    value_json: str | None = None
    snapshot_json: str | None = None
    change_json: str | None = None
    remarks: str = ""
    """For a person: what a first check saw, or what a failing command printed."""
    problem: tuple[str, str] | None = None
    """A code, and a sentence that quotes nothing of the reply."""


def reader(find: Callable[[Reply], Finding], max_bytes: int) -> Read:
    return partial(_read, find, max_bytes)


def finding_in(reply: Reply) -> Finding:
    """The finding in a reply that has been read."""
    if not reply.body:
        return Finding(problem=("too_complex", "Reading it took too much time or memory."))
    return msgspec.json.decode(reply.body, type=Finding)


def _read(find: Callable[[Reply], Finding], max_bytes: int, reply: Reply) -> Reply:
    try:
        finding = find(readable(reply, max_bytes))
    except Refusal as refusal:
        finding = Finding(problem=(refusal.code, refusal.message))
    headers = {name: reply.headers[name] for name in _KEPT_HEADERS if name in reply.headers}
    return reply._replace(headers=headers, body=msgspec.json.encode(finding), stderr=b"")
