"""What a write must satisfy besides authority: the ETags and the configuration gate."""

from agentcron.core.agents.agent import Agent
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.etags import etag
from agentcron.core.jobs.ownership import Named
from agentcron.core.storage.transaction import Transaction

CONTRACT_VERSION = "2026-10-14"


def agent_etag(agent: Agent) -> str:
    return etag("agent", agent.id, agent.revision)


def configuration_etag(agent: Agent) -> str:
    return etag("configuration", agent.id, agent.revision)


def schedule_etag(named: Named) -> str:
    return etag("schedule", named.id, named.revision)


def selects_contract(contract: str | None, if_match: str | None) -> bool:
    """Whether an ordinary write to an agent is conditional. No condition is silently ignored."""
    if contract not in (None, CONTRACT_VERSION):
        raise invalid("X-API-Contract", f"X-API-Contract must be {CONTRACT_VERSION}.")
    if contract is None and if_match is not None:
        raise Refusal(
            "api_contract_required",
            f"To use If-Match here, also send 'X-API-Contract: {CONTRACT_VERSION}'.",
        )
    return contract is not None


def require_configuration_gate(tx: Transaction) -> None:
    if not tx.policy.configuration_enabled:
        raise Refusal(
            "configuration_unavailable",
            "New configuration writes are off. The operator turns them on by starting the API "
            "with API_CONFIGURATION_ENABLED=true.",
        )
