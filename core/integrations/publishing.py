"""Importing a description, and publishing some of its operations. These are console steps."""

import unicodedata
from collections.abc import Collection

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import new_uuid
from agentcron.core.integrations.dependents import watches_broken_by
from agentcron.core.integrations.documents import MAX_NAME_CHARS
from agentcron.core.integrations.integration import (
    BINDINGS,
    CREDENTIALS,
    DESCRIPTIONS,
    INTEGRATIONS,
    OPERATIONS,
    Description,
    Integration,
    Publication,
)
from agentcron.core.integrations.integration_repository import require_manager, save_integration
from agentcron.core.integrations.parameters import CONTROL_CHARACTER
from agentcron.core.storage.transaction import Transaction

MAX_SELECTED_OPERATIONS = 100


def import_description(
    tx: Transaction, member_id: str, organization_id: str, name: str, description: Description
) -> Integration:
    """A new draft. With a blank name, it takes the document's title."""
    name = checked_name(name.strip() or description.title)
    integration = Integration(
        id=new_uuid(tx.random), organization_id=organization_id, name=name, revision=0
    )
    replace_description(tx, member_id, integration, description)
    return integration


def replace_description(
    tx: Transaction, member_id: str, integration: Integration, description: Description
) -> None:
    """What is published stays as it is until the next publication."""
    require_manager(tx, integration.organization_id, member_id)
    integration.draft_version = description.version
    integration.revision += 1
    tx.put(DESCRIPTIONS, integration.id, description)
    save_integration(tx, integration)


def description_of(tx: Transaction, integration: Integration) -> Description:
    if description := tx.get(DESCRIPTIONS, integration.id):
        return description
    raise Refusal("not_found", "This integration has been deleted.")


def publish(
    tx: Transaction,
    member_id: str,
    integration: Integration,
    base_url: str,
    operation_ids: Collection[str],
    given_up_ids: Collection[str] = (),
) -> None:
    """Approvals name the publication that they were given for, so this voids them all.

    It breaks no watch, except of the operations in `given_up_ids`.
    """
    require_manager(tx, integration.organization_id, member_id)
    description, wanted = description_of(tx, integration), set(operation_ids)
    selected = [operation for operation in description.operations if operation.id in wanted]
    if len(selected) != len(wanted) or not 1 <= len(selected) <= MAX_SELECTED_OPERATIONS:
        raise invalid(
            "operation_ids", f"Select 1 to {MAX_SELECTED_OPERATIONS} of the document's operations."
        )
    origin, base_path = _checked_base(tx, base_url)
    if broken := watches_broken_by(tx, integration, selected).keys() - set(given_up_ids):
        raise invalid(
            "given_up_ids",
            f"Nothing is published yet: schedules that watch {', '.join(sorted(broken))} would "
            "fail. Keep what they watch, or tick the box beside the Publish button.",
        )
    _withdraw_operations(tx, integration)
    for operation in selected:
        tx.put(OPERATIONS, operation.id, operation, integration.id)
    integration.published = Publication(
        number=integration.published.number + 1 if integration.published else 1,
        version=description.version,
        base_url=origin + base_path,
        origin=origin,
        schemes=description.schemes,
        operation_ids=[operation.id for operation in selected],
        needs_credential=any(operation.needs_credential for operation in selected),
        published_at_ms=tx.now_ms,
    )
    integration.draft_version = None
    integration.revision += 1
    save_integration(tx, integration)


def delete_integration(tx: Transaction, member_id: str, integration: Integration) -> None:
    """With its credentials and bindings."""
    require_manager(tx, integration.organization_id, member_id)
    _withdraw_operations(tx, integration)
    for credential in tx.scan(CREDENTIALS, integration.id):
        tx.delete(CREDENTIALS, credential.id, integration.id)
    for binding in tx.scan(BINDINGS, integration.id):
        tx.delete(BINDINGS, binding.agent_id, integration.id)
    tx.delete(DESCRIPTIONS, integration.id)
    tx.delete(INTEGRATIONS, integration.id, integration.organization_id)


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME_CHARS or CONTROL_CHARACTER.search(name):
        raise invalid("name", f"Give it a name of 1 to {MAX_NAME_CHARS} printable characters.")
    return name


def _checked_base(tx: Transaction, base_url: str) -> tuple[str, str]:
    if set(base_url) & set("?#{}@"):
        raise invalid(
            "base_url",
            "The base URL cannot hold a query, a fragment, a {variable} or a user name. Enter "
            "secrets as a credential.",
        )
    try:
        target = tx.policy.guard.check_url(base_url)
    except Refusal as refusal:
        raise invalid("base_url", refusal.message) from None
    return target.origin, target.path.rstrip("/")


def _withdraw_operations(tx: Transaction, integration: Integration) -> None:
    for operation_id in integration.published.operation_ids if integration.published else ():
        tx.delete(OPERATIONS, operation_id, integration.id)
