"""Reaching the Redis primary, and waiting for its replicas."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import redis

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.pool import CONNECT_SEC
from agentcron.adapters.storage.redis_addresses import at_first_address
from agentcron.adapters.storage.redis_scripts import PREFIX
from agentcron.adapters.storage.redis_sentinel import Report, Sentinels
from agentcron.adapters.storage.redis_url import Endpoint, parse_url
from agentcron.core.ports.store import StoreUnavailable

REPORT_HOLDS_SEC = 10
"""After this long the Sentinels are asked again, since replicas come and go."""

# WAIT covers only what its own connection wrote, and a read may have seen another's write. This
# reaches the replicas behind all earlier writes, and unlike a write it needs no disk or memory.
_MARKER = ("PUBLISH", f"{PREFIX}confirm", "")

Command = tuple[str | bytes | int, ...]


class RedisConnection:
    def __init__(self, connection: Any, deadline: Deadline, replicas: int) -> None:
        self._connection = connection
        self.deadline = deadline
        self.replicas = replicas
        """How many must confirm."""

    def call(self, *command: str | bytes | int) -> Any:
        return self._exchange(command)[0]

    def call_confirmed(self, *command: str | bytes | int) -> Any:
        """Answers once the replicas have all that the command wrote, and all that it read."""
        return self._call_and_wait(command) if self.replicas else self.call(*command)

    def is_stale(self) -> bool:
        try:
            return bool(self._connection.can_read())
        except redis.RedisError:
            return True

    def close(self) -> None:
        self._connection.disconnect()

    def _call_and_wait(self, command: Command) -> Any:
        # Half, so that the server says what is wrong before the deadline does. 0 means for ever.
        wait_ms = max(1, round(self.deadline.remaining_sec() * 1000 / 2))
        reply, _, confirmed = self._exchange(command, _MARKER, ("WAIT", self.replicas, wait_ms))
        if confirmed < self.replicas:
            raise StoreUnavailable(
                f"Redis: {confirmed} of the {self.replicas} replicas needed have confirmed"
            )
        return reply

    def _exchange(self, *commands: Command) -> list[Any]:
        connection, replies = self._connection, []
        connection.update_current_socket_timeout(self.deadline.remaining_sec())
        connection.send_packed_command(connection.pack_commands(commands), check_health=False)
        for _ in commands:
            connection.update_current_socket_timeout(self.deadline.remaining_sec())
            replies.append(connection.read_response())
        return replies


class ReportedConnection(RedisConnection):
    """To the server that a Sentinel named, which may since have been replaced."""

    def __init__(
        self,
        connection: Any,
        deadline: Deadline,
        replicas: int,
        report: Report,
        distrust: Callable[[], None],
    ) -> None:
        super().__init__(connection, deadline, replicas)
        self.report = report
        self._distrust = distrust
        self._expires_at_sec = time.monotonic() + REPORT_HOLDS_SEC

    def call_confirmed(self, *command: str | bytes | int) -> Any:
        """Waits even for no replicas, since a primary that was demoted refuses to."""
        with _on_failure(self._distrust):
            return self._call_and_wait(command)

    def is_stale(self) -> bool:
        return time.monotonic() > self._expires_at_sec or super().is_stale()


class Connector:
    """Raises `CannotStart` if `url` is mistyped."""

    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        name = self._url.primary_name
        self._sentinels = Sentinels(self._url, name) if name else None

    def connect(self, deadline: Deadline) -> RedisConnection:
        if not self._sentinels:
            return self.connect_to(self._url.endpoints[0], deadline)
        timeout_sec = deadline.remaining_sec()
        report = self._sentinels.ask(timeout_sec)
        # A Sentinel that is cut off from the others goes on naming the old primary.
        distrust = partial(self._sentinels.ask_last, report.sentinel)
        with _on_failure(distrust):
            connection = self._open(report.primary, min(timeout_sec, CONNECT_SEC))
        replicas = self._url.replicas
        if replicas is None:  # All, since the Sentinels may promote any of them.
            replicas = max(1, len(report.replicas))
        return ReportedConnection(connection, deadline, replicas, report, distrust)

    def connect_to(self, server: Endpoint, deadline: Deadline) -> RedisConnection:
        connection = self._open(server, deadline.remaining_sec())
        return RedisConnection(connection, deadline, self._url.replicas or 0)

    def _open(self, server: Endpoint, timeout_sec: float) -> Any:
        return at_first_address(server, self._url.server_options, timeout_sec, _connected)


def _connected(pool: redis.ConnectionPool) -> Any:
    connection: Any = pool.make_connection()
    connection.connect()
    return connection


@contextmanager
def _on_failure(act: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except Exception:
        act()
        raise
