"""The port that sends a message to a chat, a phone or a mailbox."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from agentcron.core.ports.transport import Reply


class Notification(NamedTuple):
    id: str
    url: str
    """Names the service and the recipient, and usually holds a secret."""
    title: str
    text: str
    timeout_ms: int


class Notifier(Protocol):
    def submit(self, notification: Notification) -> None:
        """Start sending. Its reply has the status 200, or a failure."""

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        """The replies that are ready, waiting up to `wait_ms` of real time if none is."""

    def close(self) -> None:
        """Abandon what is in flight."""
