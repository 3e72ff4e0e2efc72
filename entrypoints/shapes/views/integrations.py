"""Responses about an agent's integrations. None holds a credential's secret."""

from typing import Literal, NotRequired, TypedDict, cast

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.integrations.api_credentials import granted_credentials
from agentcron.core.integrations.available import Kind
from agentcron.core.integrations.integration import (
    CredentialType,
    Integration,
    Location,
    Operation,
    ValueType,
)
from agentcron.core.integrations.integration_repository import binding_of, published_operations
from agentcron.core.integrations.native import Native
from agentcron.core.integrations.obstacles import Action, is_approved
from agentcron.core.integrations.standing import Standing, standing_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views.agents import (
    CheckView,
    WorkspaceView,
    check_view,
    workspace_view,
)


class IntegrationSummary(TypedDict):
    id: str
    kind: Kind
    name: str
    enabled: bool
    ready: bool


class ConsoleAction(TypedDict):
    type: Action
    url: str


class ActionRequired(TypedDict):
    action: ConsoleAction
    agent_id: str
    workspace: WorkspaceView
    instructions: str


class ParameterView(TypedDict):
    name: str
    location: Location
    type: ValueType
    required: bool
    is_list: bool
    choices: list[str]


class OperationView(TypedDict):
    operation_id: str
    method: str
    path: str
    summary: str
    parameters: list[ParameterView]


class IntegrationCredential(TypedDict):
    id: str
    name: str
    type: CredentialType
    origin: str


class BindingView(TypedDict):
    enabled: bool
    credential_id: str | None
    approver_ids: list[str]
    proposed_approver_ids: list[str] | None
    approval: Literal["not_required", "pending", "approved"]


class IntegrationDetail(IntegrationSummary):
    """A native one has `connected` and `capabilities`, and an OpenAPI one the fields after them."""

    action_required: ActionRequired | None
    hmac_secret: NotRequired[str]
    connected: NotRequired[bool]
    capabilities: NotRequired[list[str]]
    status: NotRequired[Literal["draft", "published"]]
    version: NotRequired[str | None]
    draft_version: NotRequired[str | None]
    base_url: NotRequired[str | None]
    operations: NotRequired[list[OperationView]]
    credentials: NotRequired[list[IntegrationCredential]]
    binding: NotRequired[BindingView | None]


class IntegrationSetup(IntegrationSummary):
    action_required: ActionRequired | None
    checks: list[CheckView]
    execution_tested: bool


def summary(tx: Transaction, agent: Agent, integration: Integration | Native) -> IntegrationSummary:
    return _summary(tx, agent, integration, standing_of(tx, agent, integration))


def setup(tx: Transaction, agent: Agent, integration: Integration | Native) -> IntegrationSetup:
    standing = standing_of(tx, agent, integration)
    return {
        **_summary(tx, agent, integration, standing),
        "action_required": _action_required(agent, standing),
        "checks": [check_view(check) for check in standing.checks],
        "execution_tested": False,
    }


def detail(tx: Transaction, agent: Agent, integration: Integration | Native) -> IntegrationDetail:
    standing = standing_of(tx, agent, integration)
    view = cast("IntegrationDetail", _summary(tx, agent, integration, standing))
    view["action_required"] = _action_required(agent, standing)
    if isinstance(integration, Native):
        view["connected"] = integration.is_connected(own_job(tx, agent))
        view["capabilities"] = [integration.capability]
        return view
    published = integration.published
    view["status"] = "published" if published else "draft"
    view["version"] = published.version if published else None
    view["draft_version"] = integration.draft_version
    view["base_url"] = published.base_url if published else None
    view["operations"] = [_operation(each) for each in published_operations(tx, integration)]
    view["credentials"] = [
        {"id": each.id, "name": each.name, "type": each.scheme.type, "origin": each.origin}
        for each in granted_credentials(tx, integration, agent)
    ]
    view["binding"] = _binding(tx, agent, integration)
    return view


def _summary(
    tx: Transaction, agent: Agent, integration: Integration | Native, standing: Standing
) -> IntegrationSummary:
    return {
        "id": integration.id,
        "kind": "native" if isinstance(integration, Native) else "openapi",
        "name": integration.name,
        "enabled": (
            integration.is_enabled(own_job(tx, agent))
            if isinstance(integration, Native)
            else binding_of(tx, integration, agent).enabled
        ),
        "ready": standing.is_ready,
    }


def _action_required(agent: Agent, standing: Standing) -> ActionRequired | None:
    if not standing.handoffs:
        return None
    action, url, instructions = standing.handoffs[0]
    return {
        "action": {"type": action, "url": url},
        "agent_id": agent.id,
        "workspace": workspace_view(agent.workspace),
        "instructions": f"{instructions} A person opens the URL, after signing in with a link "
        "from `agentcron admin login-link`. Then GET this again.",
    }


def _binding(tx: Transaction, agent: Agent, integration: Integration) -> BindingView | None:
    binding = binding_of(tx, integration, agent)
    if not binding.revision:
        return None
    view: BindingView = {
        "enabled": binding.enabled,
        "credential_id": binding.credential_id,
        "approver_ids": binding.approver_ids,
        "proposed_approver_ids": binding.proposed_approver_ids,
        "approval": "not_required",
    }
    if binding.approver_ids:
        view["approval"] = "approved" if is_approved(tx, integration, binding) else "pending"
    return view


def _operation(operation: Operation) -> OperationView:
    return {
        "operation_id": operation.id,
        "method": operation.method,
        "path": operation.path,
        "summary": operation.summary,
        "parameters": [
            {
                "name": each.name,
                "location": each.location,
                "type": each.type,
                "required": each.required,
                "is_list": each.is_list,
                "choices": each.choices,
            }
            for each in operation.parameters
        ],
    }
