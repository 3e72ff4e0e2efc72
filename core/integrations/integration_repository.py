"""Finding integrations, and the members who may act on them. Any id may be a caller's text."""

from agentcron.core.access.authority import MEMBERS, ORGANIZATIONS, Member
from agentcron.core.agents.agent import Agent
from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.base.identifiers import is_uuid
from agentcron.core.integrations.integration import (
    BINDINGS,
    CREDENTIALS,
    INTEGRATIONS,
    OPERATIONS,
    Binding,
    Credential,
    Integration,
    Operation,
    Publication,
)
from agentcron.core.storage.transaction import Transaction


def find_integration(
    tx: Transaction, organization_id: str | None, integration_id: str
) -> Integration | None:
    if not (organization_id and is_uuid(organization_id) and is_uuid(integration_id)):
        return None
    return tx.get(INTEGRATIONS, integration_id.lower(), organization_id)


def integration_for(tx: Transaction, agent: Agent, integration_id: str) -> Integration | None:
    return find_integration(tx, agent.workspace.organization_id, integration_id)


def list_integrations(tx: Transaction, organization_id: str | None) -> list[Integration]:
    found = tx.scan(INTEGRATIONS, organization_id) if organization_id else ()
    return sorted(found, key=lambda integration: (integration.name.casefold(), integration.id))


def save_integration(tx: Transaction, integration: Integration) -> None:
    tx.put(INTEGRATIONS, integration.id, integration, integration.organization_id)


def publication_of(integration: Integration) -> Publication:
    if integration.published is None:
        raise invalid_state("This integration is a draft. Publish it in the console first.")
    return integration.published


def find_operation(tx: Transaction, integration: Integration, name: str) -> Operation | None:
    is_selected = integration.published and name in integration.published.operation_ids
    return tx.get(OPERATIONS, name, integration.id) if is_selected else None


def published_operations(tx: Transaction, integration: Integration) -> list[Operation]:
    names = integration.published.operation_ids if integration.published else []
    tx.prefetch(OPERATIONS.key(name, integration.id) for name in names)
    return [found for name in names if (found := tx.get(OPERATIONS, name, integration.id))]


def find_credential(
    tx: Transaction, integration: Integration, credential_id: str | None
) -> Credential | None:
    if credential_id is None or not is_uuid(credential_id):
        return None
    return tx.get(CREDENTIALS, credential_id.lower(), integration.id)


def binding_of(tx: Transaction, integration: Integration, agent: Agent) -> Binding:
    """The agent's binding, or a disabled one at revision 0 if none is stored."""
    return tx.get(BINDINGS, agent.id, integration.id) or Binding(agent_id=agent.id)


def save_binding(tx: Transaction, integration: Integration, binding: Binding) -> None:
    binding.revision += 1
    tx.put(BINDINGS, binding.agent_id, binding, integration.id)


def find_manager(tx: Transaction, organization_id: str, member_id: str) -> Member | None:
    """The member, if they are an active manager there. Only those publish and approve."""
    member = tx.get(MEMBERS, member_id) if is_uuid(member_id) else None
    organization = tx.get(ORGANIZATIONS, organization_id) if is_uuid(organization_id) else None
    if not (member and member.active and organization and organization.active):
        return None
    return member if member.roles.get(organization_id) == "manager" else None


def require_manager(tx: Transaction, organization_id: str, member_id: str) -> Member:
    if member := find_manager(tx, organization_id, member_id):
        return member
    raise Refusal("forbidden", "Only a manager in the organization can do this.")


def require_unchanged(integration: Integration, seen_revision: str) -> None:
    """Refuse if the integration has changed since the page was shown."""
    if seen_revision != str(integration.revision):
        raise invalid_state("The integration has changed since you opened the page. Look it over.")
