"""An agent is a configuration and some jobs.

Its own job holds its webhook, its secrets and its primary cadence. Each named schedule is
another job, which borrows that webhook.
"""

from typing import Literal

import msgspec

from agentcron.core.access.workspaces import Workspace
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part, Stored, Table

Tier = Literal["standard", "premium", "max"]
WhitelistPolicy = Literal["default", "manual"]
ApprovalMode = Literal["require_approval", "auto_approve_email"]


class Configuration(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """An agent's settings and state. Any difference here is a new revision."""

    workspace: Workspace
    name: str
    charter: Sealed | None = None
    schedule: str | None = None
    preferred_llm_tier: Tier = "standard"
    whitelist_policy: WhitelistPolicy = "default"
    contact_approval_mode: ApprovalMode = "require_approval"
    proactive_opt_in: bool = False
    is_active: bool = True
    halted: bool = False
    halted_with_organization: bool = False
    deleted: bool = False

    @property
    def is_halted(self) -> bool:
        return self.halted or self.halted_with_organization

    @property
    def is_running(self) -> bool:
        return self.is_active and not self.is_halted and not self.deleted

    @property
    def settings(self) -> dict[str, str | bool]:
        """What the agent is told about itself. We only store these."""
        return {
            "preferred_llm_tier": self.preferred_llm_tier,
            "whitelist_policy": self.whitelist_policy,
            "contact_approval_mode": self.contact_approval_mode,
            "proactive_opt_in": self.proactive_opt_in,
        }


class ScheduleEntry(Part):
    id: str
    job_id: str
    deleted_at_ms: int | None = None


class Agent(Stored, kw_only=True):
    id: str
    job_id: str
    owner_id: str
    configuration: Configuration
    revision: int = 1
    created_at_ms: int
    updated_at_ms: int
    schedules: list[ScheduleEntry] = msgspec.field(default_factory=list)
    """Deleted ones stay a while, so that their runs can be found."""
    used: bool = False
    """It has had an OpenAPI binding or grant, or work that its jobs may no longer show."""
    integration_ids: list[str] = msgspec.field(default_factory=list)
    """Those that it has been bound to."""

    @property
    def workspace(self) -> Workspace:
        return self.configuration.workspace

    @property
    def live_schedules(self) -> list[ScheduleEntry]:
        return [entry for entry in self.schedules if entry.deleted_at_ms is None]


def live_job_ids(agent: Agent) -> list[str]:
    """The agent's own job, and then those of its named schedules."""
    return [agent.job_id, *(entry.job_id for entry in agent.live_schedules)]


def all_job_ids(agent: Agent) -> list[str]:
    """Like `live_job_ids`, but with the deleted schedules, whose runs may still be open."""
    return [agent.job_id, *(entry.job_id for entry in agent.schedules)]


class PastSchedule(Stored):
    """A deleted schedule that its agent's own record has no more room to remember."""

    job_id: str
    expires_at_ms: int


class AgentName(Stored):
    """Points from a workspace and a name to an agent. It keeps names unique and in order."""

    name: str
    agent_id: str


def _ended_at_ms(agent: Agent) -> int | None:
    return agent.updated_at_ms if agent.configuration.deleted else None


AGENTS = Table("agents", Agent, ended=_ended_at_ms)
PAST_SCHEDULES = Table("past-schedules", PastSchedule, expiry=lambda past: past.expires_at_ms)
AGENT_NAMES = Table("agent-names", AgentName)
