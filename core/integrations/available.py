"""The integrations that an agent can have, of both kinds."""

from typing import Literal

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.base.errors import Refusal
from agentcron.core.base.etags import etag
from agentcron.core.integrations.api_credentials import granted_credentials
from agentcron.core.integrations.bindings import terms
from agentcron.core.integrations.integration import Integration
from agentcron.core.integrations.integration_repository import (
    binding_of,
    integration_for,
    list_integrations,
)
from agentcron.core.integrations.native import NATIVES, Native
from agentcron.core.storage.transaction import Transaction

Kind = Literal["native", "openapi"]


def offered_to(tx: Transaction, agent: Agent, kind: Kind | None) -> list[Integration | Native]:
    organization_id = agent.workspace.organization_id
    return [
        *(NATIVES.values() if kind != "openapi" else ()),
        *(list_integrations(tx, organization_id) if kind != "native" else ()),
    ]


def find_offered(
    tx: Transaction, agent: Agent, kind: str | None, integration_id: str
) -> Integration | Native:
    found = NATIVES.get(integration_id) or integration_for(tx, agent, integration_id)
    if found is None or kind == ("openapi" if isinstance(found, Native) else "native"):
        raise Refusal(
            "not_found", "This agent has no such integration of that kind. See GET …/integrations/."
        )
    return found


def integration_etag(tx: Transaction, agent: Agent, integration: Integration | Native) -> str:
    """The ETag of the integration as this agent has it. It covers the agent's too."""
    state: list[object] = [agent.id, integration.id]
    if isinstance(integration, Native):
        job = own_job(tx, agent)
        state += job.target.kind, job.target.endpoint and job.target.endpoint.origin
    else:
        state.append(terms(tx, integration, binding_of(tx, integration, agent)))
        state += ((each.id, each.revision) for each in granted_credentials(tx, integration, agent))
    return etag("integration", repr(state), agent.revision)
