"""Connecting to each address of a host in turn.

redis-py tries no other once one has taken the connection, even if that one then stays silent.
"""

import socket
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from agentcron.adapters.storage.pool import CONNECT_SEC
from agentcron.adapters.storage.redis_url import Endpoint

Result = TypeVar("Result")


class _Plain(redis.Connection):
    """It reaches its host at one given address."""

    def __init__(self, address: str, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._address = address

    def _connect(self) -> Any:
        name, self.host = self.host, self._address
        try:
            return super()._connect()  # type: ignore[no-untyped-call]
        finally:
            self.host = name


class _Tls(redis.SSLConnection, _Plain):
    """The certificate must still be for the host's name."""


def at_first_address(
    endpoint: Endpoint,
    options: Mapping[str, Any],
    timeout_sec: float,
    use: Callable[[redis.ConnectionPool], Result],
) -> Result:
    """What `use` gets from the first address that answers. Only the last may take all the time."""
    found = socket.getaddrinfo(*endpoint, type=socket.SOCK_STREAM)
    *others, last = (str(address[0]) for *_, address in found)
    for address in others:
        try:
            return use(_pool(address, endpoint, options, min(timeout_sec, CONNECT_SEC)))
        except redis.AuthenticationError:
            raise
        except (redis.TimeoutError, redis.ConnectionError):
            continue
    return use(_pool(last, endpoint, options, timeout_sec))


def _pool(
    address: str, endpoint: Endpoint, options: Mapping[str, Any], timeout_sec: float
) -> redis.ConnectionPool:
    is_tls = options.get("connection_class") is redis.SSLConnection
    ours = {
        "connection_class": _Tls if is_tls else _Plain,
        "address": address,
        "socket_timeout": timeout_sec,
        "socket_connect_timeout": timeout_sec,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "decode_responses": False,
    }
    return redis.ConnectionPool(**{**options, **endpoint._asdict(), **ours})
