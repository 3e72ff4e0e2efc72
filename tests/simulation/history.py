"""What really happened, as seen at the ports. Checks read this, and trust no process's account."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentcron.core.ports.store import Change
from agentcron.core.ports.transport import Reply


@dataclass
class Call:
    """A use case that a client ran."""

    kind: str
    details: dict[str, Any] = field(default_factory=dict)
    now_ms: int = 0
    """The client's clock, at its last try."""
    acknowledged: bool = False


class Write(NamedTuple):
    """A change that the store applied, whatever the writer was told."""

    process: str
    latest_clock_ms: int
    """The latest time that the writer had read. Its clock may have gone back since."""
    call: Call | None
    change: Change


class Sent(NamedTuple):
    """A request that reached its receiver."""

    process: str
    clock_ms: int
    """The sender's, when it handed the request over."""
    token: str
    body: dict[str, Any]
    reply: Reply


class Fetched(NamedTuple):
    """A watch's GET that reached its API."""

    process: str
    token: str
    status: int | None


class Woke(NamedTuple):
    """A command, a request or a notification that a worker handed over for a declared target."""

    process: str
    token: str
    kind: str
    delivery_id: str | None
    """A notification has none."""
    prompt: str
    reply: Reply
    beside: int
    """How many more of its kind that worker had going."""


class Finished(NamedTuple):
    """A worker shut down gracefully, and no fault struck while it did."""

    process: str


class History:
    def __init__(self):
        self.events = []
        self.calls = []
        self.errors = []
        """Exceptions that escaped the core, or that it swallowed and logged."""
        self.trace = []
        """Each event and fault with its true time, for people to read."""

    def add(self, now_ms, event):
        self.events.append(event)
        self.trace.append((now_ms, event))

    def note(self, now_ms, text):
        self.trace.append((now_ms, text))

    def lines(self):
        return [f"{now_ms} {_describe(event)}" for now_ms, event in self.trace]


def _describe(event):
    if isinstance(event, Write):
        # No bodies: sealed text differs from one replay to the next.
        puts = [f"{'/'.join(r.key)}@{r.version} wake={r.wake_at_ms}" for r in event.change.put]
        return f"{event.process} {event.call.kind if event.call else 'writes'} {', '.join(puts)}"
    if isinstance(event, Sent):
        return f"{event.process} sends {event.body}: {event.reply.status or event.reply.failure}"
    return str(event)
