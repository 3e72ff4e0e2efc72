"""The keyword arguments of each write, for type checkers. The service validates them."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NotRequired, TypedDict, cast

from agentcron.core.agents.agent import ApprovalMode, Tier, WhitelistPolicy
from agentcron.core.agents.schedules import Kind
from agentcron.core.jobs.options import Overlap
from agentcron.core.jobs.settings import CatchupPolicy
from agentcron.core.jobs.spec import SessionMode
from agentcron.core.jobs.verification import Mode
from agentcron.core.schedules.when import schedule_fields


class Timing(TypedDict, total=False):
    cron: str
    phrase: str
    rrule: str
    timezone: str
    interval_sec: int
    run_at: str | datetime
    delay_sec: int


def schedule_object(schedule: str | Timing) -> Timing:
    """A string is a cron expression, a phrase or an RRULE, in UTC."""
    return cast(Timing, schedule_fields(schedule)) if isinstance(schedule, str) else schedule


class OutgoingAuth(TypedDict):
    header: NotRequired[str]
    value: str


class JobChanges(TypedDict, total=False):
    max_runs: int | None
    signature_in_body: bool


class AttemptSettings(TypedDict, total=False):
    starts_at: str | datetime | None
    ends_at: str | datetime | None
    jitter_sec: int
    steerable: bool
    max_runs_per_day: int | None
    completion_timeout_sec: int | None
    overlap: Overlap | None
    retry_max_attempts: int
    retry_base_sec: int
    retry_max_backoff_sec: int
    retry_away_sec: int
    timeout_ms: int
    signature_in_body: bool


class QuietFields(TypedDict, total=False):
    active_hours: str | None
    skip_holidays: str | None
    skip_dates: Sequence[str | date] | None


class JobFields(AttemptSettings, QuietFields, total=False):
    name: str | None
    payload: dict[str, Any]
    max_runs: int | None
    catchup_policy: CatchupPolicy
    catchup_window_sec: int


class JobOptions(JobFields, total=False):
    outgoing_auth: OutgoingAuth | None
    verification_mode: Mode


class JobWatch(TypedDict, total=False):
    url: str
    target: str
    select: str


class OwnedJobFields(JobFields, total=False):
    prompt: str | None
    labels: dict[str, str]
    timeout_sec: int
    session: SessionMode
    then: str | None
    on_failure: str | None
    watch: JobWatch | None


class JobEdits(OwnedJobFields, total=False):
    """With a management token, only `schedule`, `outgoing_auth` and the `JobFields`."""

    target: str
    schedule: str | Timing
    outgoing_auth: OutgoingAuth | None


class Steering(TypedDict, total=False):
    next_in_sec: float | None
    next_at: str | datetime | None
    stop: bool
    note: str | None


class AgentSettings(TypedDict, total=False):
    charter: str
    schedule: str | None
    preferred_llm_tier: Tier
    whitelist_policy: WhitelistPolicy
    contact_approval_mode: ApprovalMode
    proactive_opt_in: bool


class AgentOptions(AgentSettings, total=False):
    is_active: bool
    team_id: str | None


class ConfigurationChanges(AgentSettings, total=False):
    name: str


class AgentChanges(ConfigurationChanges, total=False):
    is_active: bool


class Watch(TypedDict):
    integration_id: str
    operation_id: str
    parameters: NotRequired[dict[str, Any]]
    select: NotRequired[str]


class ScheduleFields(AttemptSettings, total=False):
    name: str
    instruction: str
    kind: Kind
    expression: str | None
    timezone: str
    run_at: str | datetime | None
    delay_sec: int
    enabled: bool
    watch: Watch | None


class IntegrationChanges(TypedDict, total=False):
    enabled: bool
    credential_id: str | None
    approver_ids: list[str]
