"""Why an agent cannot use an integration now. Readiness and every call ask the same question."""

from typing import Literal, NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.integrations.api_credentials import accepts, granted_credential
from agentcron.core.integrations.integration import (
    Binding,
    Credential,
    Integration,
    Operation,
    Publication,
)
from agentcron.core.integrations.integration_repository import (
    binding_of,
    find_credential,
    find_manager,
)
from agentcron.core.storage.transaction import Transaction

Action = Literal[
    "publish_integration",
    "enter_credential",
    "grant_credential",
    "approve_binding",
    "consent_to_removal",
    "connect_webhook",
]


class Obstacle(NamedTuple):
    code: str
    detail: str
    remedy: str
    action: Action | None = None
    """What a person must do in the console, if a key cannot clear it."""


UNPUBLISHED = Obstacle(
    "integration_not_published",
    "The integration is a draft.",
    "Select its operations and publish it in the console.",
    "publish_integration",
)
NOT_SELECTED = Obstacle(
    "operation_not_selected",
    "The operation is not among those published.",
    "Check its id, or select it in the console and publish again.",
    "publish_integration",
)
DISABLED = Obstacle(
    "binding_disabled",
    "The integration is not enabled for this agent.",
    'PATCH the agent\'s integration with {"enabled": true}.',
)
NO_CREDENTIAL = Obstacle(
    "credential_required",
    "The API needs a credential, and the binding names none.",
    "Enter one in the console, and grant it to the agent.",
    "enter_credential",
)
NOT_GRANTED = Obstacle(
    "credential_not_granted",
    "The credential does not exist, or is not granted to this agent.",
    "Grant it, or enter another, in the console.",
    "grant_credential",
)
OTHER_ORIGIN = Obstacle(
    "credential_origin_changed",
    "The credential was entered for another origin than the one now published.",
    "Its owner enters the secret again in the console.",
    "enter_credential",
)
OTHER_TYPE = Obstacle(
    "credential_type_not_accepted",
    "The published description does not take this type of credential, or not by itself.",
    "Enter another in the console.",
    "enter_credential",
)
UNAPPROVED = Obstacle(
    "approval_required",
    "The binding is not approved as it now stands.",
    "One of its approvers approves it in the console.",
    "approve_binding",
)


def find_obstacles(
    tx: Transaction, integration: Integration, agent: Agent, operation: Operation | None = None
) -> list[Obstacle]:
    """What keeps the agent from using one operation or, with None, all that are published."""
    if (published := integration.published) is None:
        return [UNPUBLISHED]
    binding = binding_of(tx, integration, agent)
    found: list[Obstacle | None] = [None if binding.enabled else DISABLED]
    if binding.credential_id:
        credential = granted_credential(tx, integration, agent, binding.credential_id)
        found.append(credential_obstacle(published, credential, operation))
    elif (operation or published).needs_credential:
        found.append(NO_CREDENTIAL)
    if binding.approver_ids and not is_approved(tx, integration, binding):
        found.append(UNAPPROVED)
    return [obstacle for obstacle in found if obstacle]


def credential_obstacle(
    published: Publication, granted: Credential | None, operation: Operation | None = None
) -> Obstacle | None:
    if granted is None:
        return NOT_GRANTED
    if granted.origin != published.origin:
        return OTHER_ORIGIN
    schemes = (operation and operation.only_schemes) or published.schemes
    return None if accepts(schemes, granted.scheme) else OTHER_TYPE


def is_approved(tx: Transaction, integration: Integration, binding: Binding) -> bool:
    approval, published = binding.approval, integration.published
    if approval is None or published is None or approval.publication_number != published.number:
        return False
    credential = find_credential(tx, integration, binding.credential_id)
    if approval.credential_revision != (credential.revision if credential else None):
        return False
    return find_manager(tx, integration.organization_id, approval.approver_id) is not None
