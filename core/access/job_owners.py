"""Which API keys may act on their member's jobs."""

from agentcron.core.access.authority import Caller, Scope, Service, authenticate
from agentcron.core.base.errors import Refusal
from agentcron.core.storage.transaction import Transaction


def job_owner(tx: Transaction, api_key: str | None, scope: Scope) -> Caller:
    """The caller, if the key is a member's and may do what needs this scope."""
    caller = authenticate(tx, api_key)
    if isinstance(caller.holder, Service):
        raise Refusal("forbidden", "Jobs belong to members, so a service key has none.")
    if caller.is_viewer and scope != "agents:read":
        raise Refusal("forbidden", "The key's member is a viewer, so it may only read.")
    caller.require(scope, open_to_services=False)
    return caller


def maker_id(tx: Transaction, api_key: str | None) -> str | None:
    """The member who owns what this key makes. A key that could not manage a job owns none."""
    try:
        return job_owner(tx, api_key, "agents:manage").holder.id if api_key else None
    except Refusal:
        return None
