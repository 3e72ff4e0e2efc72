"""How an agent's integrations stand, and which steps are left to a person in the console."""

from typing import NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.agents.readiness import (
    NO_VERIFIED_WEBHOOK,
    Check,
    are_passed,
    check_triggers,
    webhook_path,
)
from agentcron.core.base.errors import invalid
from agentcron.core.integrations import bindings, obstacles
from agentcron.core.integrations.api_credentials import granted_credentials
from agentcron.core.integrations.available import Kind, find_offered
from agentcron.core.integrations.integration import Integration
from agentcron.core.integrations.integration_repository import (
    binding_of,
    find_manager,
    find_operation,
    integration_for,
)
from agentcron.core.integrations.native import Native
from agentcron.core.integrations.obstacles import Action, Obstacle
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.core.storage.transaction import Transaction

_NO_WEBHOOK = Obstacle(
    "webhook_not_connected",
    NO_VERIFIED_WEBHOOK,
    "Connect one in the console, or PUT …/webhook/ with its URL.",
    "connect_webhook",
)
_REMOVAL_WAITS = Obstacle(
    "consent_required",
    "The removal of an approver waits for consent.",
    "A current approver decides in the console.",
    "consent_to_removal",
)
_CREDENTIAL_WAITS = obstacles.NO_CREDENTIAL._replace(
    remedy="PATCH the id of a granted one as credential_id.", action=None
)
_DECIDERS = {obstacles.UNAPPROVED: bindings.approvers, _REMOVAL_WAITS: bindings.removal_deciders}


class Handoff(NamedTuple):
    action: Action
    url: str
    instructions: str


class Standing(NamedTuple):
    checks: list[Check]
    handoffs: list[Handoff]
    """In the order in which to take them."""

    @property
    def is_ready(self) -> bool:
        return are_passed(self.checks)


def integration_path(integration: Integration) -> str:
    return f"/integrations/{integration.organization_id}/{integration.id}"


def binding_path(integration: Integration, agent_id: str) -> str:
    return f"{integration_path(integration)}/agents/{agent_id}"


def standing_of(
    tx: Transaction, agent: Agent, integration: Integration | Native, part: str | None = None
) -> Standing:
    """How one integration stands for the agent, and what a person must still do.

    `part` narrows it to one operation, or to one capability of a native integration.
    """
    if isinstance(integration, Native):
        found = _native_obstacles(tx, agent, integration, part)
    else:
        found = _openapi_obstacles(tx, agent, integration, part)
    name, standing = f"integration:{integration.id}", Standing([], [])
    for obstacle in found:
        detail = f"{integration.name}: {obstacle.detail} {obstacle.remedy}"
        url = tx.link(CONSOLE_PATH + _page_for(agent, integration, obstacle.action))
        check = Check(
            name,
            "warning" if obstacle is _REMOVAL_WAITS else "blocked",
            detail,
            step_url=url,
            step_takers=_step_takers(tx, agent, integration, obstacle),
            summary=f"{integration.name}: {obstacle.detail}",
        )
        if obstacle.action:
            standing.handoffs.append(Handoff(obstacle.action, url, detail))
            check = check._replace(human_step=f"{detail} Open {url}")
        standing.checks.append(check)
    if not found:
        standing.checks.append(Check(name, "ok", f"{integration.name}: It is set up."))
    return standing


def check_readiness(
    tx: Transaction,
    agent: Agent,
    kind: Kind | None = None,
    integration_id: str | None = None,
    operation_id: str | None = None,
    capability: str | None = None,
) -> list[Check]:
    """Check the agent's triggers, and the integration named or else every enabled one."""
    if (kind is None) != (integration_id is None):
        raise invalid(
            "integration_id" if kind else "kind", "Give kind and integration_id together."
        )
    if operation_id and kind != "openapi":
        raise invalid("operation_id", "operation_id needs kind=openapi and an integration_id.")
    if capability and kind != "native":
        raise invalid("capability", "capability needs kind=native and an integration_id.")
    checks = check_triggers(tx, agent)
    if integration_id:
        named = find_offered(tx, agent, kind, integration_id)
        return checks + standing_of(tx, agent, named, operation_id or capability).checks
    for bound_id in agent.integration_ids:
        bound = integration_for(tx, agent, bound_id)
        if bound and binding_of(tx, bound, agent).enabled:
            checks += standing_of(tx, agent, bound).checks
    return checks


def may_take_step(tx: Transaction, member_id: str, agent: Agent, check: Check) -> bool:
    """Whether the check has a step in the console, which is open to a member who sees the agent."""
    if not (check.step_url and member_id):
        return False
    if check.step_takers is not None:
        return member_id in check.step_takers
    organization_id = agent.workspace.organization_id
    return organization_id is None or find_manager(tx, organization_id, member_id) is not None


def _step_takers(
    tx: Transaction, agent: Agent, integration: Integration | Native, obstacle: Obstacle
) -> tuple[str, ...] | None:
    find = _DECIDERS.get(obstacle)
    if find is None or isinstance(integration, Native):
        return None
    return tuple(find(tx, integration, binding_of(tx, integration, agent)))


def _native_obstacles(
    tx: Transaction, agent: Agent, native: Native, capability: str | None
) -> list[Obstacle]:
    job = own_job(tx, agent)
    found = [] if native.is_connected(job) else [_NO_WEBHOOK]
    if not native.is_enabled(job):
        found.append(obstacles.DISABLED)
    if capability not in (None, native.capability):
        offered = f"It offers {native.capability}."
        found.append(Obstacle("capability_unknown", "It has no such capability.", offered))
    return found


def _openapi_obstacles(
    tx: Transaction, agent: Agent, integration: Integration, operation_id: str | None
) -> list[Obstacle]:
    operation = find_operation(tx, integration, operation_id) if operation_id else None
    found = obstacles.find_obstacles(tx, integration, agent, operation)
    if integration.published and operation_id and operation is None:
        found.insert(0, obstacles.NOT_SELECTED)
    if obstacles.NO_CREDENTIAL in found and _has_usable_grant(tx, agent, integration):
        found[found.index(obstacles.NO_CREDENTIAL)] = _CREDENTIAL_WAITS
    if binding_of(tx, integration, agent).proposed_approver_ids is not None:
        # Consent voids an approval, so it comes first.
        found.insert(-1 if obstacles.UNAPPROVED in found else len(found), _REMOVAL_WAITS)
    return found


def _has_usable_grant(tx: Transaction, agent: Agent, integration: Integration) -> bool:
    return any(
        integration.published and not obstacles.credential_obstacle(integration.published, granted)
        for granted in granted_credentials(tx, integration, agent)
    )


def _page_for(agent: Agent, integration: Integration | Native, action: Action | None) -> str:
    if isinstance(integration, Native):
        return webhook_path(agent)
    if action == "publish_integration":
        return f"{integration_path(integration)}/publish"
    return binding_path(integration, agent.id)
