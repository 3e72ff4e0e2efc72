"""Who can hold a key, and which workspaces and agents a key reaches. Read afresh every time."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from agentcron.core.access.workspaces import Workspace
from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest
from agentcron.core.storage.rate_limits import Allowance, spend
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

KEY_KIND = "act_ak"
OPERATOR_ID = "00000000-0000-4000-8000-000000000000"
"""The member who owns the jobs that are made on the service's own machine."""

Scope = Literal["agents:read", "agents:manage", "agents:inbox"]
Role = Literal["manager", "viewer"]


class Organization(Stored):
    id: str
    name: str
    active: bool = True
    services_enabled: bool = True
    halted: bool = False
    halt_count: int = 0


class Team(Stored):
    id: str
    organization_id: str
    name: str
    active: bool = True


class Member(Stored):
    id: str
    name: str
    active: bool = True
    roles: dict[str, Role] = msgspec.field(default_factory=dict)
    """By organization."""
    team_ids: list[str] = msgspec.field(default_factory=list)


class Service(Stored):
    id: str
    organization_id: str
    name: str
    active: bool = True
    agent_ids: list[str] = msgspec.field(default_factory=list)
    team_ids: list[str] = msgspec.field(default_factory=list)


class ApiKey(Stored):
    """A member's or a service's key, stored under its digest."""

    id: str
    prefix: str
    scopes: list[Scope]
    created_at_ms: int
    member_id: str | None = None
    service_id: str | None = None
    organization_id: str | None = None
    """None for a personal key."""
    active: bool = True


ORGANIZATIONS = Table("organizations", Organization)
TEAMS = Table("teams", Team)
MEMBERS = Table("members", Member)
SERVICES = Table("services", Service)
API_KEYS = Table("api-keys", ApiKey)


@dataclass(frozen=True)
class Caller:
    key: ApiKey
    holder: Member | Service

    @property
    def ledger_namespace(self) -> str:
        """Whose receipts these are. A service keeps its own when its key is replaced."""
        is_service = isinstance(self.holder, Service)
        return f"service:{self.holder.id}" if is_service else f"key:{self.key.id}"

    @property
    def is_viewer(self) -> bool:
        return (
            isinstance(self.holder, Member)
            and self.holder.roles.get(self.key.organization_id or "") == "viewer"
        )

    def require(self, scope: Scope, *, open_to_services: bool) -> None:
        if isinstance(self.holder, Service) and not open_to_services:
            raise Refusal("forbidden", "A service key reaches only the named-schedule routes.")
        if scope not in self.key.scopes:
            raise Refusal("forbidden", f"This needs a key with the scope {scope}.")
        if self.is_viewer and scope != "agents:read":
            raise Refusal("forbidden", "The key's member may only view this organization's agents.")

    @property
    def home(self) -> Workspace:
        """Where a member's new agent goes, unless a Team is named."""
        if self.key.organization_id is None:
            return Workspace("personal", self.holder.id)
        return Workspace("organization_private", self.holder.id, self.key.organization_id)

    def team(self, tx: Transaction, team_id: str) -> Team | None:
        team = tx.get(TEAMS, team_id) if team_id in self.holder.team_ids else None
        is_ours = team and team.active and team.organization_id == self.key.organization_id
        return team if is_ours else None

    def teams(self, tx: Transaction) -> list[Team]:
        tx.prefetch(TEAMS.key(team_id) for team_id in self.holder.team_ids)
        return [team for team_id in self.holder.team_ids if (team := self.team(tx, team_id))]

    def reaches(self, tx: Transaction, agent_id: str, workspace: Workspace) -> bool:
        """Whether the key may see the agent that lives in this workspace."""
        if workspace.organization_id != self.key.organization_id:
            return False
        if isinstance(self.holder, Service) and agent_id in self.holder.agent_ids:
            team = tx.get(TEAMS, workspace.holder_id) if workspace.type == "team" else None
            return team is None or team.active
        if workspace.type == "team":
            return self.team(tx, workspace.holder_id) is not None
        return workspace.holder_id == self.holder.id


def team_workspace(team: Team) -> Workspace:
    return Workspace("team", team.id, team.organization_id)


def authenticate(tx: Transaction, api_key: str | None) -> Caller:
    key = tx.get(API_KEYS, digest(api_key or ""))
    if key is None or not key.active or (holder := holder_of(tx, key)) is None:
        raise Refusal(
            "unauthorized",
            "Send 'X-Api-Key: act_ak_…' with a key that has not been revoked. The operator makes "
            "one with `agentcron admin key create`.",
        )
    return Caller(key, holder)


def holder_of(tx: Transaction, key: ApiKey) -> Member | Service | None:
    holder: Member | Service | None
    holder = tx.get(MEMBERS, key.member_id) if key.member_id else None
    holder = tx.get(SERVICES, key.service_id) if key.service_id else holder
    if holder is None or not holder.active:
        return None
    if key.organization_id is None:
        return holder
    organization = tx.get(ORGANIZATIONS, key.organization_id)
    if organization is None or not organization.active:
        return None
    if isinstance(holder, Service):
        return holder if organization.services_enabled else None
    return holder if organization.id in holder.roles else None


def spend_quota(tx: Transaction, caller: Caller) -> Allowance:
    return spend(tx, f"quota:{caller.key.id}", per_minute=tx.policy.requests_per_minute)
