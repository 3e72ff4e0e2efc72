"""A transport that calls Python functions, and passes every other URL on."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import Any

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.ports.transport import Reply, Request, Transport

MAX_THREADS = 256
THREAD_NAME = "agentcron-handler"
# With both kinds in flight, only the webhooks' replies can be waited for.
SHARED_WAIT_MS = 2

Handler = Callable[[Any], object]

log = logging.getLogger(__name__)


class HandlerTransport:
    """Returning is a 200, returning `HTTPStatus.ACCEPTED` a 202, and raising a 500. A thread cannot
    be stopped, so after its timeout a handler runs on, and its result is ignored."""

    def __init__(self, by_url: Mapping[str, Handler], webhooks: Transport) -> None:
        self._by_url = by_url
        self._webhooks = webhooks
        self._webhooks_in_flight = 0
        self._threads = ElasticThreads(THREAD_NAME, max_threads=MAX_THREADS)
        self._running: dict[str, tuple[Deadline, int]] = {}
        self._finished: SimpleQueue[Reply] = SimpleQueue()

    def prepare(self, url: str, connections: int) -> None:
        if url not in self._by_url:
            self._webhooks.prepare(url, connections)

    def submit(self, request: Request) -> None:
        if request.url in self._by_url:
            deadline = Deadline(request.timeout_ms)
            self._running[request.id] = deadline, request.timeout_ms
            self._threads.run(partial(self._call, request, deadline))
        else:
            self._webhooks_in_flight += 1
            self._webhooks.submit(request)

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        replies = self._handled(0 if self._webhooks_in_flight else wait_ms)
        if self._webhooks_in_flight:
            limit_ms = 0 if replies else SHARED_WAIT_MS if self._running else wait_ms
            answered = self._webhooks.collect(min(wait_ms, limit_ms))
            self._webhooks_in_flight -= len(answered)
            replies += answered
        return replies

    def close(self) -> None:
        self._threads.close()
        self._webhooks.close()

    def _handled(self, wait_ms: int) -> list[Reply]:
        finished = []
        with suppress(Empty):
            finished.append(self._finished.get(timeout=wait_ms / 1000))
            while True:
                finished.append(self._finished.get_nowait())
        replies = [reply for reply in finished if self._running.pop(reply.request_id, None)]
        for request_id, (deadline, timeout_ms) in list(self._running.items()):
            if deadline.elapsed_ms() >= timeout_ms:
                del self._running[request_id]
                replies.append(Reply(request_id, timeout_ms, failure="timeout"))
        return replies

    def _call(self, request: Request, deadline: Deadline) -> None:
        if deadline.elapsed_ms() >= request.timeout_ms:
            return  # It timed out while waiting for a thread.
        try:
            result = self._by_url[request.url](json.loads(request.body))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            status, text = 202 if result is HTTPStatus.ACCEPTED else 200, _reply_text(result)
        except BaseException as error:  # `sys.exit()` too: the attempt must get its reply.
            log.exception("handler failed", extra={"fields": {"handler": request.url}})
            status, text = 500, f"{type(error).__name__}: {error}"
        body = text.encode(errors="replace")[: request.max_reply_bytes]
        self._finished.put(Reply(request.id, deadline.elapsed_ms(), status, body=body))


def _reply_text(result: object) -> str:
    """The handler has done its work, so a result that JSON cannot hold must not cause a retry."""
    with suppress(Exception):
        return json.dumps(result, default=str) if isinstance(result, dict) else ""
    return ""
