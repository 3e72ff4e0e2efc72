"""An agent's use of an integration: what a key may ask for, and what only an approver may."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import AgentChanged, save_agent
from agentcron.core.base.errors import Refusal, invalid, invalid_state
from agentcron.core.base.identifiers import digest
from agentcron.core.integrations.api_credentials import grant, granted_credential
from agentcron.core.integrations.integration import BINDINGS, Approval, Binding, Integration
from agentcron.core.integrations.integration_repository import (
    binding_of,
    find_credential,
    find_manager,
    publication_of,
    published_operations,
    save_binding,
)
from agentcron.core.integrations.obstacles import credential_obstacle
from agentcron.core.storage.transaction import Transaction

MAX_APPROVERS = 100


def update_binding(
    tx: Transaction, integration: Integration, agent: Agent, fields: Mapping[str, Any]
) -> None:
    """Change any of enabled, credential_id and approver_ids. Disabling always works."""
    before = binding_of(tx, integration, agent)
    binding = replace(before, enabled=fields.get("enabled", before.enabled))
    if fields.get("enabled"):
        publication_of(integration)
    if "credential_id" in fields:
        binding.credential_id = _usable_credential_id(
            tx, integration, agent, fields["credential_id"]
        )
    elif fields.get("enabled"):
        _usable_credential_id(tx, integration, agent, binding.credential_id)
    if "approver_ids" in fields:
        wanted = _eligible_approvers(tx, integration, fields["approver_ids"])
        if set(before.approver_ids) <= set(wanted):
            binding.approver_ids, binding.proposed_approver_ids = wanted, None
        else:
            # Newcomers wait too, or they could consent to the removal that brought them in.
            binding.proposed_approver_ids = wanted
    if (binding.credential_id, binding.approver_ids) != (before.credential_id, before.approver_ids):
        binding.approval = None
    if binding != before:
        save_binding(tx, integration, binding)
        if integration.id not in agent.integration_ids:
            agent.integration_ids.append(integration.id)
            agent.used = True
            save_agent(tx, agent)


def grant_for_use(
    tx: Transaction, member_id: str, integration: Integration, credential_id: str, agent: Agent
) -> None:
    """Grant the credential. The binding takes it, unless the one that it has still works."""
    grant(tx, member_id, integration, credential_id, agent)
    current_id = binding_of(tx, integration, agent).credential_id
    if not is_usable(tx, integration, agent, current_id):
        update_binding(tx, integration, agent, {"credential_id": credential_id})


def is_usable(
    tx: Transaction, integration: Integration, agent: Agent, credential_id: str | None
) -> bool:
    credential = granted_credential(tx, integration, agent, credential_id)
    return credential_obstacle(publication_of(integration), credential) is None


def lacks_credential(tx: Transaction, integration: Integration, agent: Agent) -> bool:
    """Whether no call can work until the binding has another credential, or a new secret."""
    if credential_id := binding_of(tx, integration, agent).credential_id:
        return not is_usable(tx, integration, agent, credential_id)
    return all(operation.needs_credential for operation in published_operations(tx, integration))


def terms(tx: Transaction, integration: Integration, binding: Binding) -> str:
    """A digest of all that an approver is shown, so that they decide on nothing else."""
    credential = find_credential(tx, integration, binding.credential_id)
    return digest(f"{integration.revision} {binding.revision} {credential and credential.revision}")


def approve(
    tx: Transaction, member_id: str, integration: Integration, agent: Agent, seen_terms: str
) -> None:
    binding = binding_of(tx, integration, agent)
    _require_among(member_id, approvers(tx, integration, binding))
    _require_terms(tx, integration, binding, seen_terms)
    if lacks_credential(tx, integration, agent):
        raise invalid_state("It needs a credential first, since a new one voids the approval.")
    credential = find_credential(tx, integration, binding.credential_id)
    binding.approval = Approval(
        approver_id=member_id,
        approved_at_ms=tx.now_ms,
        publication_number=publication_of(integration).number,
        credential_revision=credential.revision if credential else None,
    )
    save_binding(tx, integration, binding)


def withdraw_approval(
    tx: Transaction, member_id: str, integration: Integration, agent: Agent
) -> None:
    binding = binding_of(tx, integration, agent)
    _require_among(member_id, approvers(tx, integration, binding))
    binding.approval = None
    save_binding(tx, integration, binding)


def decide_removal(
    tx: Transaction,
    member_id: str,
    integration: Integration,
    agent: Agent,
    seen_terms: str,
    *,
    consents: bool,
) -> None:
    binding = binding_of(tx, integration, agent)
    _require_among(member_id, removal_deciders(tx, integration, binding))
    _require_terms(tx, integration, binding, seen_terms)
    if consents and binding.proposed_approver_ids is not None:
        binding.approver_ids, binding.approval = binding.proposed_approver_ids, None
    binding.proposed_approver_ids = None
    save_binding(tx, integration, binding)


def approvers(tx: Transaction, integration: Integration, binding: Binding) -> list[str]:
    """The binding's approvers who are still eligible."""
    return _managers(tx, integration, binding.approver_ids)


def removal_deciders(tx: Transaction, integration: Integration, binding: Binding) -> list[str]:
    """Who decides on a removal: the approvers or, once they have all left, those proposed."""
    if binding.proposed_approver_ids is None:
        return []
    current = approvers(tx, integration, binding)
    return current or _managers(tx, integration, binding.proposed_approver_ids)


def unbind_deleted(tx: Transaction, event: AgentChanged) -> None:
    """Remove the bindings of an agent that has been deleted."""
    if event.agent.configuration.deleted:
        for integration_id in event.agent.integration_ids:
            tx.delete(BINDINGS, event.agent.id, integration_id)


def _managers(tx: Transaction, integration: Integration, member_ids: list[str]) -> list[str]:
    return [each for each in member_ids if find_manager(tx, integration.organization_id, each)]


def _usable_credential_id(
    tx: Transaction, integration: Integration, agent: Agent, credential_id: str | None
) -> str | None:
    if credential_id is None:
        return None
    credential = granted_credential(tx, integration, agent, credential_id)
    if obstacle := credential_obstacle(publication_of(integration), credential):
        raise invalid("credential_id", f"{obstacle.detail} {obstacle.remedy}")
    return credential_id.lower()


def _eligible_approvers(tx: Transaction, integration: Integration, given: list[str]) -> list[str]:
    wanted = sorted({member_id.lower() for member_id in given})
    if len(wanted) != len(given) or len(wanted) > MAX_APPROVERS:
        raise invalid("approver_ids", f"Give up to {MAX_APPROVERS} approvers, each once.")
    if unfit := set(wanted) - set(_managers(tx, integration, wanted)):
        raise invalid(
            "approver_ids",
            f"{min(unfit)!r} is not the id of an active manager in the organization.",
        )
    return wanted


def _require_among(member_id: str, member_ids: list[str]) -> None:
    if member_id not in member_ids:
        raise Refusal("forbidden", "Only one of this binding's approvers can decide this.")


def _require_terms(tx: Transaction, integration: Integration, binding: Binding, seen: str) -> None:
    if seen != terms(tx, integration, binding):
        raise invalid_state("This has changed since you opened the page. Look it over again.")
