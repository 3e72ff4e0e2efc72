"""Reaching a Redis server, and saying what went wrong without quoting it."""

import re
import socket
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from agentcron.adapters.deadline import Deadline
from agentcron.adapters.storage.pool import CONNECT_SEC, Misconfigured
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable

WRONG_PASSWORD = (
    "Redis refused the user name or password. Correct them in AGENTCRON_STORE, as in "
    "redis://:password@host:6379/0, and percent-encode any punctuation."
)
NO_CLUSTER = "Redis Cluster cannot hold the store. Point AGENTCRON_STORE at a single server."
_USE_THE_PRIMARY = "Point AGENTCRON_STORE at the Redis primary itself, usually on port 6379."
NO_SENTINEL = f"This is the port of a Redis Sentinel, which holds no data. {_USE_THE_PRIMARY}"
OUT_OF_MEMORY = "Redis is out of memory. Raise its maxmemory."
FIXES = {
    "without any password configured": (
        "This Redis port takes no password, so remove that from AGENTCRON_STORE. If it is the "
        "port of a Redis Sentinel, name the primary instead."
    ),
    "unknown command": (
        "The server lacks a command that the store needs, as a Redis Sentinel does. "
        f"{_USE_THE_PRIMARY}"
    ),
    "AuthenticationError": WRONG_PASSWORD,
    "NoPermissionError": (
        "The Redis user needs these permissions: ~agentcron:* +@all -@admin +config|get."
    ),
    "DB index is out of range": "Redis has no such database. End AGENTCRON_STORE with /0.",
    "cluster mode": NO_CLUSTER,
    "CERTIFICATE_VERIFY_FAILED": (
        "The Redis server's certificate is not trusted for this host name. "
        "Name its authority in AGENTCRON_STORE: rediss://host:6379/0?ssl_ca_certs=/path/ca.pem."
    ),
}
REPAIRS = {
    "No space left": "The Redis server's disk is full. Free some space, or enlarge it.",
    "MISCONF": "Redis cannot write to its disk, which is full or failing. Its log says which.",
    "maxmemory": OUT_OF_MEMORY,
}
CAUSES = {
    "Timeout": "no answer within the deadline",
    "Connection refused": "connection refused",
    "Name or service not known": "unknown host",
    "max number of clients": "too many connections (maxclients)",
    "BusyLoadingError": "it is still loading its data",
    "read only replica": "it is a read-only replica",
}


class RedisConnection:
    def __init__(self, url: str, deadline: Deadline) -> None:
        self.deadline = deadline
        timeout_sec = deadline.remaining_sec()
        *others, last = _hosts(url)
        for host in others:
            self._connection = _unconnected(url, min(timeout_sec, CONNECT_SEC), host=host)
            try:
                self._connection.connect()
                return
            except redis.AuthenticationError:
                raise
            except (redis.TimeoutError, redis.ConnectionError):
                self._connection.disconnect()
        self._connection = _unconnected(url, timeout_sec, host=last)
        self._connection.connect()

    def call(self, *command: str | bytes | int) -> Any:
        self._connection.update_current_socket_timeout(self.deadline.remaining_sec())
        self._connection.send_command(*command, check_health=False)
        self._connection.update_current_socket_timeout(self.deadline.remaining_sec())
        return self._connection.read_response()

    def is_stale(self) -> bool:
        try:
            return bool(self._connection.can_read())
        except redis.RedisError:
            return True

    def close(self) -> None:
        self._connection.disconnect()


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        _unconnected(url, timeout_sec=1)
        # redis-py would take a mistyped database for 0, and a missing host for this machine.
        if parts.hostname and re.fullmatch(r"/?[0-9]*/?", parts.path) and not parts.fragment:
            return
    except (ValueError, TypeError, redis.RedisError):
        pass
    raise CannotStart(
        "AGENTCRON_STORE is not a Redis URL such as redis://:password@host:6379/0. Check the port, "
        "the database number and any ?options, and percent-encode punctuation in the password."
    )


def explain(error: Exception) -> StoreUnavailable:
    name = type(error).__name__
    text = f"{name} {error}"
    if fix := next((fix for sign, fix in FIXES.items() if sign in text), None):
        return Misconfigured(fix)
    if repair := next((repair for sign, repair in REPAIRS.items() if sign in text), None):
        return StoreNeedsRepair(repair)
    cause = next((cause for sign, cause in CAUSES.items() if sign in text), name)
    return StoreUnavailable(f"Redis: {cause}")


def _hosts(url: str) -> list[str]:
    """Each address, since redis-py tries no other once one has taken the connection."""
    unconnected = _unconnected(url, timeout_sec=1)
    if isinstance(unconnected, redis.SSLConnection):
        return [unconnected.host]  # Its certificate is for the name.
    found = socket.getaddrinfo(unconnected.host, unconnected.port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def _unconnected(url: str, timeout_sec: float, **overrides: str) -> Any:
    options = redis.connection.parse_url(url) | {  # type: ignore[no-untyped-call]
        "socket_timeout": timeout_sec,
        "socket_connect_timeout": timeout_sec,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "decode_responses": False,
    }
    return options.pop("connection_class", redis.Connection)(**options | overrides)
