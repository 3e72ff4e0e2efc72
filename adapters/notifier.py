"""The `Notifier` adapter. Apprise reaches the chats, phones and mailboxes."""

import json
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.replies import ReplyQueue
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.jobs.results import shortened
from agentcron.core.ports.notifier import Notification
from agentcron.core.ports.transport import Reply

MAX_THREADS = 32
MOST_MESSAGES_OF_TEXT = 4
"""A longer text keeps its start and its end, so that it floods no chat."""
_NTFY_BYTES, _NTFY_JSON_BYTES = 3800, 6400
"""ntfy takes 4,096 bytes in 8,192 of JSON. Apprise counts characters, and would send it 7,800."""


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
            was_sent = _notify(notification, deadline)
        except Exception:  # Some 200 services, each with code of its own.
            was_sent = False
        reply = Reply(notification.id, deadline.elapsed_ms(), 200)
        self._replies.put(
            reply if was_sent else reply._replace(status=None, failure="connection_error")
        )


def is_known_service(url: str) -> bool:
    return len(_recipients(url)) > 0


def _notify(notification: Notification, deadline: Deadline) -> bool:
    recipients, text = _recipients(notification.url), notification.text
    for service in recipients:
        # Apprise would pass a long text on whole, for the service to refuse.
        if service.overflow_mode == "upstream":
            service.overflow_mode = "split"
        if service.service_name == "ntfy":
            text = shortened(text, MOST_MESSAGES_OF_TEXT * _NTFY_BYTES)
            service.body_maxlen = _length_that_ntfy_takes(text)
        else:
            text = shortened(text, MOST_MESSAGES_OF_TEXT * service.body_maxlen)
    # With no format named, a service that reads HTML or Markdown would take the text for that.
    return bool(
        recipients.notify(
            text, notification.title, body_format="text", timeout=deadline.remaining_sec()
        )
    )


def _length_that_ntfy_takes(text: str) -> int:
    """How many characters fit in a message, wherever in the text it starts."""

    def fits(part: str) -> bool:
        return len(part.encode()) <= _NTFY_BYTES and len(json.dumps(part)) <= _NTFY_JSON_BYTES

    length = _NTFY_BYTES
    while not all(fits(text[start : start + length]) for start in range(0, len(text), 50)):
        length = length * 7 // 8
    return length


def _recipients(url: str) -> Any:
    import apprise  # It takes over a second, so only those who use it pay.

    logging.getLogger("apprise").disabled = True  # Its messages quote URLs and replies.
    return apprise.Apprise(url)
