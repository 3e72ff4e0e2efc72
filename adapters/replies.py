"""Carries replies from the threads that get them to the one that collects them."""

from contextlib import suppress
from queue import Empty, SimpleQueue

from agentcron.core.ports.transport import Reply


class ReplyQueue:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Reply] = SimpleQueue()
        self.put = self._queue.put

    def take(self, wait_ms: int) -> list[Reply]:
        """All that are ready, waiting up to `wait_ms` for the first."""
        replies = []
        with suppress(Empty):
            replies.append(self._queue.get(timeout=wait_ms / 1000))
            while True:
                replies.append(self._queue.get_nowait())
        return replies
