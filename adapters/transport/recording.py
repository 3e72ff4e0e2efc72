"""A transport with no network or threads: it keeps each request and answers as it is told."""

from collections.abc import Callable, Sequence

from agentcron.core.ports.transport import Reply, Request


def _answer_ok(request: Request) -> Reply:
    return Reply(request.id, duration_ms=0, status=200)


class RecordingTransport:
    """`respond` answers each request at `submit`, or returns None to leave it for `finish`."""

    def __init__(self, respond: Callable[[Request], Reply | None] | None = None) -> None:
        self.respond = respond or _answer_ok
        self.requests: list[Request] = []
        self.prepared: list[tuple[str, int]] = []
        self._ready: list[Reply] = []

    def prepare(self, url: str, connections: int) -> None:
        self.prepared.append((url, connections))

    def submit(self, request: Request) -> None:
        self.requests.append(request)
        reply = self.respond(request)
        if reply is not None:
            self.finish(request, reply)

    def finish(self, request: Request, reply: Reply) -> None:
        """Make `reply` the answer to `request`, ready at the next `collect`."""
        self._ready.append(reply._replace(request_id=request.id))

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        ready, self._ready = self._ready, []
        return ready

    def close(self) -> None:
        self._ready.clear()
