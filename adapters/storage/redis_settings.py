"""What a Redis server says of itself, and whether that makes it fit to hold the store."""

from collections.abc import Mapping
from contextlib import suppress

from redis import ResponseError

from agentcron.adapters.storage.durability import Durability
from agentcron.adapters.storage.redis_connection import RedisConnection
from agentcron.adapters.storage.redis_errors import NO_CLUSTER, NO_SENTINEL
from agentcron.core.base.errors import CannotStart

_HIDDEN = (
    "Redis does not show all its settings. Check that appendonly is yes, appendfsync is always "
    "and maxmemory-policy is noeviction, or give its user +info +config|get."
)
_UNCONFIRMED = (
    "Redis has replicas, and a failover to one can lose the latest writes. "
    "To wait for a replica, set ?replicas=1 in AGENTCRON_STORE."
)


def server_settings(connection: RedisConnection) -> dict[str, str]:
    """As much as it will tell, since hosts often disable CONFIG. Refuses a cluster or Sentinel."""
    settings: dict[str, str] = {}
    with suppress(ResponseError):
        lines = connection.call("INFO").decode(errors="replace").splitlines()
        settings.update(line.split(":", 1) for line in lines if ":" in line)
    if settings.get("cluster_enabled") == "1":
        raise CannotStart(NO_CLUSTER)
    if "sentinel_masters" in settings:
        raise CannotStart(NO_SENTINEL)
    with suppress(ResponseError):
        words = [word.decode() for word in connection.call("CONFIG", "GET", "*appendfsync*")]
        settings.update(zip(words[::2], words[1::2], strict=True))
    return settings


def durability(settings: Mapping[str, str], replicas: int) -> Durability:
    """`replicas` is how many confirm each write."""
    unsafe = []
    # The volatile-* policies evict only keys with a time to live, and ours have none.
    if settings.get("maxmemory_policy", "").startswith("allkeys"):
        unsafe.append("Redis evicts keys when it is full. Set maxmemory-policy to noeviction.")
    if settings.get("aof_enabled") == "0":
        unsafe.append("Redis keeps no append-only file. Set appendonly to yes.")
    if settings.get("appendfsync", "always") != "always":
        unsafe.append("Redis answers before a write is on disk. Set appendfsync to always.")
    if settings.get("no-appendfsync-on-rewrite") == "yes":
        unsafe.append("Redis skips syncs while it saves. Set no-appendfsync-on-rewrite to no.")
    shows_all = settings.keys() >= {"maxmemory_policy", "aof_enabled", "appendfsync"}
    doubts = [] if shows_all else [_HIDDEN]
    if not replicas and settings.get("connected_slaves", "0") != "0":
        doubts.append(_UNCONFIRMED)
    return Durability(unsafe, doubts)


def is_out_of_memory(settings: Mapping[str, str]) -> bool:
    return 0 < int(settings.get("maxmemory", 0)) <= int(settings.get("used_memory", 0))
