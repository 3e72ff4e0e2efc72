"""Reading the URL of a Redis store: one server's, or that of the Sentinels who know which."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis

from agentcron.core.base.errors import CannotStart

REDIS_PORT = 6379
SENTINEL_PORT = 26379

SENTINEL_URL = "redis+sentinel://:password@host1:26379,host2:26379/name/0"
_SENTINEL_LOGIN = {"sentinel_username": "username", "sentinel_password": "password"}

# No part of the URL is quoted: in a mistyped one, any part could be the password.
_NOT_A_SERVER = (
    "AGENTCRON_STORE is not a Redis URL such as redis://:password@host:6379/0. Check the port, "
    "the database number and any ?options, and percent-encode punctuation in the password."
)
_NOT_SENTINELS = (
    f"AGENTCRON_STORE is not a Redis Sentinel URL such as {SENTINEL_URL}, where name is that of "
    "the Sentinels' `monitor` line. Check the ports, the database number and any ?options, and "
    "percent-encode punctuation in the passwords."
)
_SEVERAL_SERVERS = (
    "AGENTCRON_STORE names several Redis servers. Name the primary alone, or its Sentinels, as "
    f"in {SENTINEL_URL}."
)
_NOT_A_COUNT = "In AGENTCRON_STORE, give replicas once, as a number: ?replicas=1."


class Endpoint(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class RedisUrl:
    endpoints: tuple[Endpoint, ...]
    """The server, or the Sentinels."""
    primary_name: str | None
    """What the Sentinels call the primary. None if there are none."""
    replicas: int | None
    """How many must confirm a write, if the URL says."""
    server_options: dict[str, Any] = field(repr=False)
    sentinel_options: dict[str, Any] = field(repr=False)


def parse_url(url: str) -> RedisUrl:
    scheme = url.partition("://")[0]
    has_sentinels = scheme.endswith("+sentinel")
    with suppress(ValueError, TypeError, redis.RedisError):
        return _parse(url, scheme.removesuffix("+sentinel"), has_sentinels)
    raise CannotStart(_NOT_SENTINELS if has_sentinels else _NOT_A_SERVER)


def _parse(url: str, scheme: str, has_sentinels: bool) -> RedisUrl:
    # redis-py would take a mistyped database for 0, and a missing host for this machine.
    name = r"/(?P<name>(?![0-9]+/?(?:\?|$))[^/?#@&=]+)" if has_sentinels else "(?P<name>)"
    shape = rf"(?P<login>[^/?#]*@)?(?P<hosts>[^/?#@]+){name}(?P<database>/[0-9]*)?/?"
    parts = re.fullmatch(rf"{shape}(?:\?(?P<query>[^#]*))?", url.partition("://")[2])
    if not parts:
        raise ValueError
    if has_sentinels and re.search("@.*,", parts["login"] or ""):  # A password before each host.
        raise ValueError
    port = SENTINEL_PORT if has_sentinels else REDIS_PORT
    endpoints = tuple(_endpoint(host.strip(), port) for host in parts["hosts"].split(","))
    if len(endpoints) > 1 and not has_sentinels:
        raise CannotStart(_SEVERAL_SERVERS)

    counts, sentinel_login, for_driver = [], {}, []
    for option in (parts["query"] or "").split("&"):
        key, _, value = option.partition("=")
        if key == "replicas":
            counts.append(value)
        elif has_sentinels and key in _SENTINEL_LOGIN:
            sentinel_login[_SENTINEL_LOGIN[key]] = unquote(value)
        else:
            for_driver.append(option)
    if counts and not re.fullmatch("[0-9]{1,3}", ",".join(counts)):
        raise CannotStart(_NOT_A_COUNT)

    options = redis.connection.parse_url(  # type: ignore[no-untyped-call]
        f"{scheme}://{parts['login'] or ''}{parts['database'] or ''}?{'&'.join(for_driver)}"
    )
    redis.ConnectionPool(**options).make_connection()  # It refuses an option that it does not know.
    shared = {key: options[key] for key in options.keys() - {"username", "password", "db"}}
    replicas = int(counts[0]) if counts else None
    return RedisUrl(
        endpoints, unquote(parts["name"]) or None, replicas, options, shared | sentinel_login
    )


def _endpoint(text: str, default_port: int) -> Endpoint:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or re.search(r"[;\s]", parts.hostname):
        raise ValueError
    return Endpoint(unquote(parts.hostname), default_port if parts.port is None else parts.port)
