"""Saying what went wrong with Redis without quoting it."""

from agentcron.adapters.storage.pool import Misconfigured
from agentcron.adapters.storage.redis_url import SENTINEL_URL
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable

WRONG_PASSWORD = (
    "Redis refused the user name or password. Correct them in AGENTCRON_STORE, as in "
    "redis://:password@host:6379/0, and percent-encode any punctuation."
)
NO_CLUSTER = "Redis Cluster cannot hold the store. Point AGENTCRON_STORE at a single server."
_THROUGH_SENTINEL = f"To go through Sentinel, write AGENTCRON_STORE as {SENTINEL_URL}."
NO_SENTINEL = f"This is the port of a Redis Sentinel, which holds no data. {_THROUGH_SENTINEL}"
OUT_OF_MEMORY = "Redis is out of memory. Raise its maxmemory."
FIXES = {
    "without any password configured": (
        "This Redis port takes no password, so remove that from AGENTCRON_STORE. "
        f"{_THROUGH_SENTINEL}"
    ),
    "unknown command": (
        "The server lacks a command that the store needs, as a Redis Sentinel does. "
        f"{_THROUGH_SENTINEL}"
    ),
    "AuthenticationError": WRONG_PASSWORD,
    "NoPermissionError": (
        "The Redis user needs these permissions: "
        "~agentcron:* &agentcron:* +@all -@admin +config|get."
    ),
    "DB index is out of range": "Redis has no such database. End AGENTCRON_STORE with /0.",
    "cluster mode": NO_CLUSTER,
    "CERTIFICATE_VERIFY_FAILED": (
        "The Redis server's certificate is not trusted for this host name. "
        "Name its authority in AGENTCRON_STORE: rediss://host:6379/0?ssl_ca_certs=/path/ca.pem."
    ),
    "No such file or directory": "A certificate or key file named in AGENTCRON_STORE is missing.",
}
REPAIRS = {
    "No space left": "The Redis server's disk is full. Free some space, or enlarge it.",
    "MISCONF": "Redis cannot write to its disk, which is full or failing. Its log says which.",
    "maxmemory": OUT_OF_MEMORY,
}
# A server's refusal of a handshake can be lost as it hangs up, and then looks like a crash.
_HUNG_UP = "it hung up, because it stopped, or needs rediss:// or a client certificate"
CAUSES = {
    "Timeout": "no answer within the deadline",
    "Connection refused": "connection refused",
    **dict.fromkeys(["CERTIFICATE_REQUIRED", "EOF occurred", "reset by peer"], _HUNG_UP),
    "Name or service not known": "unknown host",
    "max number of clients": "too many connections (maxclients)",
    "BusyLoadingError": "it is still loading its data",
    "read only replica": "it is a read-only replica",
    "replica instances": "it is a read-only replica",
    "UNBLOCKED": "it is no longer the primary",
}


def explain(error: Exception, server: str = "Redis") -> StoreUnavailable:
    if isinstance(error, StoreUnavailable):
        return error
    name = type(error).__name__
    text = f"{name} {error}"
    if fix := next((fix for sign, fix in FIXES.items() if sign in text), None):
        return Misconfigured(fix)
    if repair := next((repair for sign, repair in REPAIRS.items() if sign in text), None):
        return StoreNeedsRepair(repair)
    cause = next((cause for sign, cause in CAUSES.items() if sign in text), name)
    return StoreUnavailable(f"{server}: {cause}")
