"""The transport port. Nothing here blocks but `collect`, and one thread makes every call."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

USUAL_REPLY_BYTES = 16_384

Failure = Literal[
    "timeout", "dns_error", "connection_error", "tls_error", "invalid_response", "ssrf_blocked"
]
"""Fixed codes, because a library's own error texts quote URLs and header values."""
LocalFailure = Literal["not_started", "interrupted"]
"""How a command can end with no exit code. No transport reports these."""
Method = Literal["POST", "GET", "PUT", "PATCH", "DELETE"]


class Request(NamedTuple):
    id: str
    url: str
    headers: Mapping[str, str]
    """Values go out as UTF-8. The transport adds only Host and Content-Length."""
    body: bytes
    timeout_ms: int
    """For the whole attempt, from `submit`: lookup, connect, TLS, send and read."""
    method: Method = "POST"
    max_reply_bytes: int = USUAL_REPLY_BYTES


class Reply(NamedTuple):
    """How a request ended: with a final status, or with a failure in place of one."""

    request_id: str
    duration_ms: int
    status: int | None = None
    failure: Failure | LocalFailure | None = None
    headers: Mapping[str, str] = {}
    """Names are in lower case."""
    body: bytes = b""
    """As sent, so still compressed if it was, up to `max_reply_bytes`."""
    is_whole: bool = True
    """False if the body is not all of the reply: it was cut short, or is over the limit.

    The status stands even so, since the receiver has answered.
    """
    is_still_running: bool = False
    """Only for a Python handler that is past its timeout. A second reply follows when it ends."""
    is_unsent: bool = False
    """True if the request is known to have failed before any of it left, as when a connect hangs.

    It tells the `timeout` of a receiver that is away from that of one that may be at work.
    """
    exit_code: int | None = None
    """Only for a command, which has this in place of a status. Its output is the body."""
    stderr: bytes = b""


class Transport(Protocol):
    """Sends each request once: no retry or redirect, and only where the guard allows.

    The one exception is a kept-alive connection that dies before any of the reply arrives. The
    receiver most likely closed it while idle, so the request goes again on a new one.
    """

    def prepare(self, url: str, connections: int) -> None:
        """A hint that within 3 s this many requests to the URL's host will be in flight at once.

        It never fails or sends a request, and connects only where the guard allows.
        """

    def submit(self, request: Request) -> None:
        """Start sending, by the next `collect` at the latest. Each request gets one reply.

        A request must not stand still for long because its caller is too busy to collect.
        """

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        """The replies that are ready, waiting up to `wait_ms` of real time if none is."""

    def close(self) -> None:
        """Drop connections and abandon what is in flight."""
