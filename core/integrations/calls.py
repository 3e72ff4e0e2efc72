"""Turning a bound GET operation into a request.

A refusal's `field` is integration_id, operation_id, parameters or parameters.<name>.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agentcron.core.agents.agent import Agent
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.integrations.integration import Integration, Operation
from agentcron.core.integrations.integration_repository import (
    binding_of,
    find_credential,
    find_operation,
    integration_for,
    publication_of,
)
from agentcron.core.integrations.obstacles import DISABLED, NOT_SELECTED, Obstacle, find_obstacles
from agentcron.core.integrations.parameters import encode
from agentcron.core.storage.transaction import Transaction


@dataclass(frozen=True)
class Call:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)


def check_call(
    tx: Transaction,
    agent: Agent,
    integration_id: str,
    operation_id: str,
    parameters: Mapping[str, Any],
) -> None:
    """Refuse a call that can never work. The credential and the approval may come later."""
    try:
        integration, operation = _bound_operation(tx, agent, integration_id, operation_id)
    except Refusal as refusal:
        message = f"{refusal.message} {refusal.details.get('remedy', '')}".rstrip()
        raise invalid(str(refusal.details["field"]), message) from None
    encode(publication_of(integration).base_url, operation, parameters)


def prepare_call(
    tx: Transaction,
    agent: Agent,
    integration_id: str,
    operation_id: str,
    parameters: Mapping[str, Any],
) -> Call:
    """Build the call with its credential, or refuse with the code of what is in the way."""
    integration, url, headers = usable_call(tx, agent, integration_id, operation_id, parameters)
    credential_id = binding_of(tx, integration, agent).credential_id
    if credential := find_credential(tx, integration, credential_id):
        carrier = credential.scheme.header
        headers = {name: text for name, text in headers.items() if name.lower() != carrier.lower()}
        headers[carrier] = tx.cipher.unseal(credential.header_value)
    return Call(url, headers)


def usable_call(
    tx: Transaction,
    agent: Agent,
    integration_id: str,
    operation_id: str,
    parameters: Mapping[str, Any],
) -> tuple[Integration, str, dict[str, str]]:
    """Like `prepare_call`, but it leaves the credential out, and so needs no key."""
    integration, operation = _bound_operation(tx, agent, integration_id, operation_id)
    if obstacles := find_obstacles(tx, integration, agent, operation):
        raise _refusal(obstacles[0], "integration_id")
    try:
        url, headers = encode(publication_of(integration).base_url, operation, parameters)
    except Refusal as refusal:
        raise Refusal("parameters_invalid", refusal.message, **refusal.details) from None
    return integration, url, headers


def _bound_operation(
    tx: Transaction, agent: Agent, integration_id: str, operation_id: str
) -> tuple[Integration, Operation]:
    integration = integration_for(tx, agent, integration_id)
    if integration is None:
        raise Refusal(
            "integration_not_found",
            "The agent's organization has no such integration.",
            field="integration_id",
            remedy="See GET …/integrations/.",
        )
    if not binding_of(tx, integration, agent).enabled:
        raise _refusal(DISABLED, "integration_id")
    operation = find_operation(tx, integration, operation_id)
    if operation is None:
        hint = near_miss(operation_id, publication_of(integration).operation_ids)
        raise _refusal(NOT_SELECTED, "operation_id", hint)
    if operation.method != "GET":
        raise Refusal(
            NOT_SELECTED.code,
            f"Only a GET can be watched, and this operation is a {operation.method}.",
            field="operation_id",
        )
    return integration, operation


def _refusal(obstacle: Obstacle, field_name: str, hint: str = "") -> Refusal:
    """The remedy is for a key, so it is kept out of the message, which a run's page shows."""
    return Refusal(obstacle.code, obstacle.detail, field=field_name, remedy=obstacle.remedy + hint)
