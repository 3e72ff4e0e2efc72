"""What the operator is shown of each thing. Others appear by name, and no secret appears."""

from collections.abc import Iterable

from agentcron.core.access.authority import (
    MEMBERS,
    ORGANIZATIONS,
    SERVICES,
    TEAMS,
    ApiKey,
    Member,
    Organization,
    Service,
    Team,
)
from agentcron.core.access.names import Entity
from agentcron.core.agents.agent import Agent
from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.job import Job
from agentcron.core.management.condition import condition_of
from agentcron.core.schedules.describe import describe
from agentcron.core.storage.table import Table
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin.output import Row


def by_name(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: str(row["name"]).casefold())


def organization_row(tx: Transaction, organization: Organization) -> Row:
    return {
        "id": organization.id,
        "name": organization.name,
        "revoked": not organization.active,
        "services_enabled": organization.services_enabled,
        "halted": organization.halted,
    }


def team_row(tx: Transaction, team: Team) -> Row:
    return {
        "id": team.id,
        "name": team.name,
        "revoked": not team.active,
        "org": _name(tx, ORGANIZATIONS, team.organization_id),
    }


def member_row(tx: Transaction, member: Member) -> Row:
    return {
        "id": member.id,
        "name": member.name,
        "revoked": not member.active,
        "roles": {_name(tx, ORGANIZATIONS, id_): role for id_, role in member.roles.items()},
        "teams": [_name(tx, TEAMS, id_) for id_ in member.team_ids],
    }


def service_row(tx: Transaction, service: Service) -> Row:
    return {
        "id": service.id,
        "name": service.name,
        "revoked": not service.active,
        "org": _name(tx, ORGANIZATIONS, service.organization_id),
        "teams": [_name(tx, TEAMS, id_) for id_ in service.team_ids],
        "agent_ids": service.agent_ids,
    }


def key_row(tx: Transaction, key: ApiKey) -> Row:
    return {
        "id": key.id,
        "prefix": key.prefix,
        "revoked": not key.active,
        "member": _name(tx, MEMBERS, key.member_id),
        "service": _name(tx, SERVICES, key.service_id),
        "org": _name(tx, ORGANIZATIONS, key.organization_id),
        "scopes": key.scopes,
        "created_at": format_instant(key.created_at_ms),
    }


def agent_row(tx: Transaction, agent: Agent) -> Row:
    configuration, workspace = agent.configuration, agent.workspace
    return {
        "id": agent.id,
        "name": configuration.name,
        "is_active": configuration.is_active,
        "halted": configuration.halted,
        "org_halted": configuration.halted_with_organization,
        "owner": _name(tx, MEMBERS, agent.owner_id),
        "org": _name(tx, ORGANIZATIONS, workspace.organization_id),
        "team": _name(tx, TEAMS, workspace.holder_id) if workspace.type == "team" else None,
        "schedules": len(agent.live_schedules),
    }


def job_row(tx: Transaction, job: Job) -> Row:
    endpoint, condition = job.target.shown_endpoint, condition_of(tx, job)
    return {
        "job_id": job.id,
        "status": job.status,
        "status_reason": job.status_reason,
        "condition": condition.state,
        "cause": condition.cause,
        "host": endpoint.host if endpoint else None,
        "next_run_at": next(map(format_instant, condition.next_runs_ms), None),
        "run_count": job.progress.run_count,
        "name": job.spec.name,
    }


def job_detail(tx: Transaction, job: Job) -> Row:
    return {
        **job_row(tx, job),
        "key": job.key,
        "schedule": describe(job.spec.schedule, job.spec.options.quiet),
        "max_runs": job.spec.settings.max_runs,
        "open_runs": len(job.open_runs),
        "consecutive_failures": job.failures.in_a_row,
        "last_failure": job.failures.last_cause,
        "payload_bytes": len(job.spec.payload_json(tx).encode()),
        "created_at": format_instant(job.created_at_ms),
        "updated_at": format_instant(job.updated_at_ms),
    }


def _name(tx: Transaction, table: Table[Entity], id_: str | None) -> str | None:
    entity = tx.get(table, id_) if id_ else None
    return entity.name if entity else id_
