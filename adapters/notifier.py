"""The `Notifier` adapter. Apprise reaches the chats, phones and mailboxes."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.replies import ReplyQueue
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.ports.notifier import Notification
from agentcron.core.ports.transport import Reply

MAX_THREADS = 32


class AppriseNotifier:
    def __init__(self) -> None:
        self._threads = ElasticThreads("agentcron-notifier", max_threads=MAX_THREADS)
        self._replies = ReplyQueue()

    def submit(self, notification: Notification) -> None:
        self._threads.run(partial(self._send, notification, Deadline(notification.timeout_ms)))

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        return self._replies.take(wait_ms)

    def close(self) -> None:
        self._threads.close()

    def _send(self, notification: Notification, deadline: Deadline) -> None:
        try:
            was_sent = _recipients(notification.url).notify(notification.text, notification.title)
        except Exception:  # Some 200 services, each with code of its own.
            was_sent = False
        reply = Reply(notification.id, deadline.elapsed_ms(), 200)
        self._replies.put(
            reply if was_sent else reply._replace(status=None, failure="connection_error")
        )


def is_known_service(url: str) -> bool:
    return len(_recipients(url)) > 0


def _recipients(url: str) -> Any:
    import apprise  # It takes over a second, so only those who use it pay.

    logging.getLogger("apprise").disabled = True  # Its messages quote URLs and replies.
    return apprise.Apprise(url)
