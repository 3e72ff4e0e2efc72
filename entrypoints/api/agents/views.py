"""Responses of the Agents API."""

import json
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from msgspec.structs import asdict

from agentcron.core.agents import conditions
from agentcron.core.agents.limits import limits
from agentcron.core.agents.model import (
    Agent,
    ApprovalMode,
    Tier,
    WhitelistPolicy,
    Workspace,
    WorkspaceType,
)
from agentcron.core.agents.readiness import Check, CheckStatus
from agentcron.core.agents.schedules import Kind, named_of
from agentcron.core.agents.timetable import desired_next_ms
from agentcron.core.instants import format_instant
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.options import Delivery
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.watches import Watch
from agentcron.core.policy import Policy
from agentcron.core.schedules.parsing import MIN_INTERVAL_SEC
from agentcron.core.schedules.schedule import Once
from agentcron.entrypoints.api.views import jobs, runs
from agentcron.entrypoints.api.views.common import instant
from agentcron.entrypoints.api.views.options import OptionsView, options_view


class WorkspaceView(TypedDict):
    workspace_type: WorkspaceType
    organization_id: str | None
    team_id: str | None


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


class ChangedSettings(TypedDict, total=False):
    retry_max_attempts: int
    retry_base_sec: int
    retry_max_backoff_sec: int
    timeout_ms: int
    signature_in_body: bool


class WatchView(TypedDict):
    integration_id: str
    operation_id: str
    parameters: dict[str, Any]
    select: str


class Watching(TypedDict, total=False):
    watch: WatchView
    wakeups_saved: int


class NamedSchedule(OptionsView, ChangedSettings, Watching):
    id: str
    schedule_key: str
    name: str
    instruction: str
    kind: Kind
    expression: str | None
    timezone: str
    run_at: str | None
    enabled: bool
    next_run_at: str | None
    last_fired_at: str | None
    revision: int
    created_at: str
    updated_at: str


class NamedSchedules(TypedDict):
    results: list[NamedSchedule]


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


def agent_view(agent: Agent) -> AgentView:
    fields = _agent_fields(agent)
    return {
        **fields,
        "job_id": agent.job_id,
        "owner_id": agent.owner_id,
        "team_id": fields["workspace"]["team_id"],
        "created_at": format_instant(agent.created_at_ms),
        "updated_at": format_instant(agent.updated_at_ms),
    }


def configuration_view(agent: Agent, policy: Policy) -> ConfigurationView:
    most = limits(policy)
    return {
        **_agent_fields(agent),
        "configuration_revision": conditions.configuration_etag(agent),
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
            "min_timer_lead_sec": policy.timer_lead_sec,
        },
    }


def readiness(agent: Agent, checks: list[Check]) -> Readiness:
    ready = all(check.status != "blocked" for check in checks)
    return {
        "agent_id": agent.id,
        "ready": ready,
        "status": "ready" if ready else "blocked",
        "checks": [{"name": c.name, "status": c.status, "detail": c.detail} for c in checks],
        "human_steps": [check.human_step for check in checks if check.human_step],
        "execution_tested": False,
    }


def named_schedule(job: Job, now_ms: int) -> NamedSchedule:
    named = named_of(job)
    run_at_ms = job.schedule.run_at_ms if isinstance(job.schedule, Once) else None
    return {
        "id": named.id,
        "schedule_key": named.key,
        "name": named.name,
        "instruction": named.instruction,
        "kind": "recurring" if run_at_ms is None else "once",
        "expression": named.expression,
        "timezone": named.timezone,
        "run_at": instant(run_at_ms),
        "enabled": named.enabled,
        "next_run_at": instant(desired_next_ms(job, now_ms)),
        "last_fired_at": instant(named.last_fired_at_ms),
        "revision": named.revision,
        "created_at": format_instant(job.created_at_ms),
        "updated_at": format_instant(job.updated_at_ms),
        **options_view(job.options),
        **_changed_settings(job),
        **_watching(named.watch),
    }


def agent_webhook(job: Job, now_ms: int) -> AgentWebhook:
    return cast("AgentWebhook", jobs.webhook_state(job, now_ms))


def _watching(watch: Watch | None) -> Watching:
    if watch is None:
        return {}
    view: WatchView = {
        "integration_id": watch.integration_id,
        "operation_id": watch.operation_id,
        "parameters": json.loads(watch.parameters_json),
        "select": watch.select,
    }
    return {"watch": view, "wakeups_saved": watch.wakeups_saved}


def _changed_settings(job: Job) -> ChangedSettings:
    usual = asdict(DeliverySettings())
    changed = {name: value for name, value in asdict(job.settings).items() if value != usual[name]}
    return cast("ChangedSettings", changed)


def _agent_fields(agent: Agent) -> AgentFields:
    configuration = agent.configuration
    return {
        "id": agent.id,
        "name": configuration.name,
        "charter": configuration.charter,
        "schedule": configuration.schedule,
        "preferred_llm_tier": configuration.preferred_llm_tier,
        "whitelist_policy": configuration.whitelist_policy,
        "contact_approval_mode": configuration.contact_approval_mode,
        "proactive_opt_in": configuration.proactive_opt_in,
        "is_active": configuration.is_active,
        "is_halted": configuration.is_halted,
        "workspace": workspace_view(configuration.workspace),
    }
