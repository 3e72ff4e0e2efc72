"""A transport that calls Python functions, and passes every other URL on."""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, Literal

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.replies import ReplyQueue
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.base import json_text
from agentcron.core.jobs.results import shortened
from agentcron.core.ports.transport import Reply, Request, Transport

MAX_THREADS = 256
THREAD_NAME = "agentcron-handler"
# With both kinds in flight, only the webhooks' replies can be waited for.
SHARED_WAIT_MS = 2
CANCEL_WITHIN_MS = 250
"""A coroutine gets this long to clean up before it counts as still running."""
STOP_WITHIN_MS = 3000
"""The same, for one that is cancelled because the worker is stopping."""

Handler = Callable[[Any], object]

log = logging.getLogger(__name__)


@dataclass
class _Call:
    request: Request
    deadline: Deadline
    is_overdue: bool = False
    cancel: Callable[[], object] | None = None
    """Set while a coroutine runs. Any thread may call it."""
    stopping: Deadline | None = None

    @property
    def has_outlasted(self) -> bool:
        """Whether it has had its time, and the time to clean up too."""
        if self.stopping and self.stopping.elapsed_ms() >= STOP_WITHIN_MS:
            return True
        return self.deadline.elapsed_ms() >= self.request.timeout_ms + CANCEL_WITHIN_MS


class HandlerTransport:
    """Returning is a 200, returning `HTTPStatus.ACCEPTED` a 202, and raising a 500.

    A coroutine is cancelled at its timeout. A thread cannot be stopped, so it is reported as still
    running, and how it ends counts. No run ever has two calls at once.
    """

    def __init__(self, by_url: Mapping[str, Handler], webhooks: Transport) -> None:
        self._by_url = by_url
        self._webhooks = webhooks
        self.loop: asyncio.AbstractEventLoop | None = None
        """Where coroutines run. With None, each gets a loop of its own."""
        self._webhooks_in_flight = 0
        self._threads = ElasticThreads(THREAD_NAME, max_threads=MAX_THREADS)
        self._running: dict[str, _Call] = {}
        """By delivery id."""
        self._finished = ReplyQueue()

    def prepare(self, url: str, connections: int) -> None:
        if url not in self._by_url:
            self._webhooks.prepare(url, connections)

    def submit(self, request: Request) -> None:
        if request.url in self._by_url:
            delivery_id = request.headers["X-Cronjob-Delivery-Id"]
            call = _Call(request, Deadline(request.timeout_ms))
            # After a stop and a start, the new attempt waits for the call that is under way.
            is_under_way = delivery_id in self._running
            self._running[delivery_id] = call
            if not is_under_way:
                self._threads.run(partial(self._call, delivery_id, call))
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

    def stop(self, request_id: str) -> bool:
        """Cancel the request's coroutine, and say whether it has one. Its reply then comes soon."""
        for call in self._running.values():
            if call.request.id == request_id and (cancel := call.cancel):
                call.stopping = Deadline(STOP_WITHIN_MS)
                with suppress(RuntimeError):  # Its loop has closed, so it has ended already.
                    cancel()
                return True
        return False

    def close(self) -> None:
        self._threads.close()
        self._webhooks.close()

    def _handled(self, wait_ms: int) -> list[Reply]:
        replies = []
        for reply in self._finished.take(wait_ms):
            call = self._running.pop(reply.request_id)
            elapsed_ms = min(reply.duration_ms, call.deadline.elapsed_ms())
            replies.append(reply._replace(request_id=call.request.id, duration_ms=elapsed_ms))
        for call in self._running.values():
            request_id, timeout_ms = call.request.id, call.request.timeout_ms
            if not call.is_overdue and call.has_outlasted:
                call.is_overdue = True
                replies.append(
                    Reply(request_id, timeout_ms, None, "timeout", is_still_running=True)
                )
        return replies

    def _await(self, coroutine: Coroutine[Any, Any, object]) -> object:
        if (loop := self.loop) is None:
            return asyncio.run(coroutine)
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    def _call(self, delivery_id: str, call: _Call) -> None:
        request, deadline = call.request, call.deadline
        status, text = None, ""
        failure: Literal["timeout", "interrupted"] = "timeout"
        is_too_late = deadline.elapsed_ms() >= request.timeout_ms  # It waited for a thread.
        try:
            if not is_too_late:
                result = self._by_url[request.url](json_text.loads(request.body.decode()))
                if inspect.iscoroutine(result):
                    result = self._await(_within(result, call))
                status, text = 202 if result is HTTPStatus.ACCEPTED else 200, _reply_text(result)
        except _CancelledError:
            failure = "interrupted" if call.stopping else "timeout"
        except BaseException as error:  # `sys.exit()` too: the attempt must get its reply.
            log.exception("handler failed", extra={"fields": {"handler": request.url}})
            status, text = 500, f"{type(error).__name__}: {error}"
        body = text.encode(errors="replace")
        self._finished.put(
            Reply(
                delivery_id,
                deadline.elapsed_ms(),
                status,
                None if status else failure,
                body=shortened(body.decode(), request.max_reply_bytes).encode(),
                is_whole=len(body) <= request.max_reply_bytes,
                is_unsent=is_too_late,
            )
        )


class _CancelledError(Exception):
    """We cancelled it. A handler's own `TimeoutError` must not be taken for that."""


async def _within(coroutine: Awaitable[object], call: _Call) -> object:
    """Await the coroutine until the call's deadline, which `call.cancel` brings forward to now."""
    loop = asyncio.get_running_loop()
    timeout = asyncio.timeout((call.request.timeout_ms - call.deadline.elapsed_ms()) / 1000)

    def expire() -> None:
        if call.cancel and not timeout.expired():
            timeout.reschedule(loop.time())

    try:
        async with timeout:
            call.cancel = partial(loop.call_soon_threadsafe, expire)
            return await coroutine
    except TimeoutError:
        if timeout.expired():
            raise _CancelledError from None
        raise
    except SystemExit as error:  # It would end the program's own loop.
        raise RuntimeError(f"SystemExit: {error}") from error
    finally:
        call.cancel = None


def _reply_text(result: object) -> str:
    """What a handler returned, as text. Its work is done, so one that has none is no failure."""
    with suppress(Exception):
        if isinstance(result, str):
            return result
        is_nothing = result is None or isinstance(result, HTTPStatus)
        return "" if is_nothing else json.dumps(result, default=str, ensure_ascii=False)
    return ""
