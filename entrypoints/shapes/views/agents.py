"""Responses about an agent: its configuration, readiness, webhook and runs."""

from typing import Literal, NotRequired, TypedDict, cast, get_args

from agentcron.core.access.workspaces import Workspace, WorkspaceType
from agentcron.core.agents import revisions
from agentcron.core.agents.agent import Agent, ApprovalMode, Tier, WhitelistPolicy
from agentcron.core.agents.limits import limits
from agentcron.core.agents.readiness import Check, CheckStatus, are_passed
from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.options import Delivery
from agentcron.core.schedules.parsing import MIN_INTERVAL_SEC
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views import jobs, runs


class WorkspaceView(TypedDict):
    workspace_type: WorkspaceType
    organization_id: str | None
    team_id: str | None


class Gates(TypedDict):
    configuration_enabled: bool
    admission_enabled: bool


class WorkspaceOption(WorkspaceView):
    name: str


class AgentFields(TypedDict):
    id: str
    name: str
    charter: str
    schedule: str | None
    preferred_llm_tier: Tier
    whitelist_policy: WhitelistPolicy
    contact_approval_mode: ApprovalMode
    proactive_opt_in: bool
    is_active: bool
    is_halted: bool
    workspace: WorkspaceView


class AgentView(AgentFields):
    job_id: str
    owner_id: str
    team_id: str | None
    created_at: str
    updated_at: str


class ScheduleLimits(TypedDict):
    max_schedules: int
    max_enabled_schedules: int
    max_recurring_runs_per_day: int
    min_interval_sec: int
    min_timer_lead_sec: int


class ConfigurationView(AgentFields):
    configuration_revision: str
    options: dict[str, list[str]]
    schedule_limits: ScheduleLimits


class CheckView(TypedDict):
    name: str
    status: CheckStatus
    detail: str


class Readiness(TypedDict):
    agent_id: str
    ready: bool
    status: Literal["ready", "blocked"]
    checks: list[CheckView]
    human_steps: list[str]
    execution_tested: bool


class AgentWebhook(jobs.WebhookState):
    hmac_secret: NotRequired[str]


class WebhookDryRun(TypedDict):
    dry_run: bool
    would_change: bool


class RunSource(TypedDict):
    schedule_id: str | None
    schedule_key: str | None


class AgentRun(runs.RunView, RunSource):
    job_id: str


class AgentDelivery(TypedDict):
    mode: Delivery
    hmac_secret: NotRequired[str]


class AgentRunDetail(runs.RunDetail, RunSource):
    pass


def workspace_view(workspace: Workspace) -> WorkspaceView:
    return {
        "workspace_type": workspace.type,
        "organization_id": workspace.organization_id,
        "team_id": workspace.holder_id if workspace.type == "team" else None,
    }


def agent_view(tx: Transaction, agent: Agent) -> AgentView:
    fields = _agent_fields(tx, agent)
    return {
        **fields,
        "job_id": agent.job_id,
        "owner_id": agent.owner_id,
        "team_id": fields["workspace"]["team_id"],
        "created_at": format_instant(agent.created_at_ms),
        "updated_at": format_instant(agent.updated_at_ms),
    }


def configuration_view(tx: Transaction, agent: Agent) -> ConfigurationView:
    most = limits(tx.policy)
    return {
        **_agent_fields(tx, agent),
        "configuration_revision": revisions.configuration_etag(agent),
        "options": {
            "preferred_llm_tier": list(get_args(Tier)),
            "whitelist_policy": list(get_args(WhitelistPolicy)),
            "contact_approval_mode": list(get_args(ApprovalMode)),
        },
        "schedule_limits": {
            "max_schedules": most.schedules,
            "max_enabled_schedules": most.enabled_schedules,
            "max_recurring_runs_per_day": most.recurring_runs_per_day,
            "min_interval_sec": MIN_INTERVAL_SEC,
            "min_timer_lead_sec": tx.policy.timer_lead_sec,
        },
    }


def check_view(check: Check) -> CheckView:
    return {"name": check.name, "status": check.status, "detail": check.detail}


def readiness(agent: Agent, checks: list[Check]) -> Readiness:
    ready = are_passed(checks)
    return {
        "agent_id": agent.id,
        "ready": ready,
        "status": "ready" if ready else "blocked",
        "checks": [check_view(check) for check in checks],
        "human_steps": [check.human_step for check in checks if check.human_step],
        "execution_tested": False,
    }


def agent_webhook(state: jobs.WebhookState) -> AgentWebhook:
    return cast("AgentWebhook", state)


def _agent_fields(tx: Transaction, agent: Agent) -> AgentFields:
    configuration = agent.configuration
    return {
        "id": agent.id,
        "name": configuration.name,
        "charter": unseal_text(tx, configuration.charter),
        "schedule": configuration.schedule,
        "preferred_llm_tier": configuration.preferred_llm_tier,
        "whitelist_policy": configuration.whitelist_policy,
        "contact_approval_mode": configuration.contact_approval_mode,
        "proactive_opt_in": configuration.proactive_opt_in,
        "is_active": configuration.is_active,
        "is_halted": configuration.is_halted,
        "workspace": workspace_view(configuration.workspace),
    }
