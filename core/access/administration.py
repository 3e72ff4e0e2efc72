"""What the operator does to organizations, Teams, members and services. Repeats are harmless."""

from agentcron.core.access.authority import (
    MEMBERS,
    ORGANIZATIONS,
    SERVICES,
    TEAMS,
    Member,
    Organization,
    Role,
    Service,
    Team,
)
from agentcron.core.access.names import Entity, ensure, find_team
from agentcron.core.base.errors import invalid_state
from agentcron.core.base.identifiers import new_uuid
from agentcron.core.storage.table import Table
from agentcron.core.storage.transaction import Transaction


def create_organization(tx: Transaction, name: str) -> Organization:
    return ensure(tx, ORGANIZATIONS, Organization(new_uuid(tx.random), name))


def create_member(tx: Transaction, name: str) -> Member:
    return ensure(tx, MEMBERS, Member(new_uuid(tx.random), name))


def create_team(tx: Transaction, organization: Organization, name: str) -> Team:
    return ensure(tx, TEAMS, Team(new_uuid(tx.random), organization.id, name), organization.id)


def create_service(tx: Transaction, organization: Organization, name: str) -> Service:
    service = Service(new_uuid(tx.random), organization.id, name)
    return ensure(tx, SERVICES, service, organization.id)


def set_active(tx: Transaction, table: Table[Entity], entity: Entity, *, active: bool) -> Entity:
    """Revoke or restore it. Revoking removes nothing, so its keys, roles and grants come back."""
    entity.active = active
    tx.put(table, entity.id, entity)
    return entity


def allow_services(tx: Transaction, organization: Organization, *, enabled: bool) -> None:
    organization.services_enabled = enabled
    tx.put(ORGANIZATIONS, organization.id, organization)


def join(tx: Transaction, member: Member, organization: Organization, role: Role | None) -> None:
    """Add the member to the organization, or change their role in it.

    With no role given, a member keeps theirs, and a newcomer is a manager.
    """
    member.roles[organization.id] = role or member.roles.get(organization.id, "manager")
    tx.put(MEMBERS, member.id, member)


def leave(tx: Transaction, member: Member, organization: Organization) -> None:
    """Take the member out of the organization, and out of its Teams."""
    member.roles.pop(organization.id, None)
    teams = tx.peek(TEAMS, member.team_ids)
    member.team_ids = [team.id for team in teams if team.organization_id != organization.id]
    tx.put(MEMBERS, member.id, member)


def require_membership(member: Member, organization_id: str) -> None:
    if organization_id not in member.roles:
        raise invalid_state(
            f"{member.name!r} is not in that organization. Run `agentcron admin member join` first."
        )


def set_team_member(tx: Transaction, team: Team, member: Member, *, included: bool) -> None:
    if included:
        require_membership(member, team.organization_id)
    member.team_ids = _with(member.team_ids, team.id, included)
    tx.put(MEMBERS, member.id, member)


def set_team_grant(tx: Transaction, service: Service, team: str, *, granted: bool) -> None:
    team_id = find_team(tx, team, service.organization_id).id
    service.team_ids = _with(service.team_ids, team_id, granted)
    tx.put(SERVICES, service.id, service)


def set_granted(tx: Transaction, service: Service, agent_id: str, *, granted: bool) -> None:
    service.agent_ids = _with(service.agent_ids, agent_id, granted)
    tx.put(SERVICES, service.id, service)


def _with(ids: list[str], id_: str, included: bool) -> list[str]:
    return sorted({*ids, id_} if included else {*ids} - {id_})
