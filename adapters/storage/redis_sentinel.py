"""Asking Redis Sentinels which server is the primary."""

from contextlib import closing
from typing import NamedTuple

import redis
from redis.sentinel import MasterNotFoundError, Sentinel

from agentcron.adapters.storage.pool import CONNECT_SEC, Misconfigured
from agentcron.adapters.storage.redis_addresses import at_first_address
from agentcron.adapters.storage.redis_errors import explain
from agentcron.adapters.storage.redis_url import Endpoint, RedisUrl
from agentcron.core.ports.store import StoreUnavailable

_WRONG_PASSWORD = (
    "A Redis Sentinel refused the login. In AGENTCRON_STORE, the password before the @ is the "
    "servers'. Give ?sentinel_password= only if the Sentinels have one, and check that the ports "
    "are theirs, usually 26379."
)
_FIXES = {
    "AuthenticationError": _WRONG_PASSWORD,
    "without any password configured": _WRONG_PASSWORD,
    "NoPermissionError": (
        "The Sentinels' user needs these permissions: +sentinel|masters +sentinel|slaves."
    ),
    "unknown command": (
        "AGENTCRON_STORE names a Redis server where it needs a Sentinel, usually on port 26379."
    ),
    "No such master": (
        "The Redis Sentinels watch no primary of that name. Correct it in AGENTCRON_STORE, "
        "where it follows the hosts. `SENTINEL MASTERS` lists the names."
    ),
}


class Report(NamedTuple):
    """What one Sentinel says."""

    sentinel: Endpoint
    primary: Endpoint
    replicas: list[Endpoint]
    """Those that are up and in step."""


class Sentinels:
    def __init__(self, url: RedisUrl, primary_name: str) -> None:
        self._options = url.sentinel_options
        self._primary_name = primary_name
        self._in_order = url.endpoints

    def ask(self, timeout_sec: float) -> Report:
        """The report of the first that knows of a primary which is up."""
        problems = []
        timeout_sec = min(timeout_sec, CONNECT_SEC)
        for sentinel in self._in_order:
            try:
                found = at_first_address(sentinel, self._options, timeout_sec, self._ask_one)
            except (redis.RedisError, OSError) as error:
                problems.append(_explain(error))
                self.ask_last(sentinel)
            else:
                if found:
                    return Report(sentinel, *found)
                problems.append(_PrimaryIsDown())
        raise min(problems, key=_rank)

    def ask_last(self, sentinel: Endpoint) -> None:
        self._in_order = tuple(sorted(self._in_order, key=sentinel.__eq__))

    def _ask_one(self, pool: redis.ConnectionPool) -> tuple[Endpoint, list[Endpoint]] | None:
        # One client for each Sentinel: with several, it hides why they failed, and its order of
        # them is not safe to share between threads.
        client = Sentinel([("", 0)], sentinel_kwargs={"connection_pool": pool})
        with closing(pool):
            replicas = [
                Endpoint(replica["ip"], replica["port"])
                for replica in client.sentinels[0].sentinel_slaves(self._primary_name)
                if replica["master-link-status"] == "ok" and not replica["is_sdown"]
            ]
            try:
                return Endpoint(*client.discover_master(self._primary_name)), replicas
            except MasterNotFoundError:
                return None


class _PrimaryIsDown(StoreUnavailable):
    def __str__(self) -> str:
        return "Redis Sentinel: the primary is down, and no replica has been promoted yet"


def _rank(problem: StoreUnavailable) -> tuple[bool, bool]:
    """A Sentinel that works says most, and then one that refuses us."""
    return not isinstance(problem, _PrimaryIsDown), not isinstance(problem, Misconfigured)


def _explain(error: Exception) -> StoreUnavailable:
    text = f"{type(error).__name__} {error}"
    if fix := next((fix for sign, fix in _FIXES.items() if sign in text), None):
        return Misconfigured(fix)
    return explain(error, "Redis Sentinel")
