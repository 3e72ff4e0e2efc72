"""`agentcron admin org`, `team` and `member`."""

from collections.abc import Callable
from typing import get_args

import click

from agentcron.core.access import administration
from agentcron.core.access.authority import MEMBERS, ORGANIZATIONS, TEAMS, Role, Team
from agentcron.core.access.names import Entity, find_member, find_organization, find_team
from agentcron.core.agents import halts
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.table import Table
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin import rows
from agentcron.entrypoints.cli.admin.output import Row
from agentcron.entrypoints.cli.admin.running import (
    in_first_transaction,
    in_transaction,
    on_engine,
    org_option,
)

org = click.Group("org", help="Organizations.")
team = click.Group("team", help="Teams: the shared workspaces of an organization.")
member = click.Group("member", help="Members: the people who hold keys.")


def org_id(tx: Transaction, org: str | None) -> str | None:
    return None if org is None else find_organization(tx, org).id


def add_common_commands(
    topic: click.Group,
    table: Table[Entity],
    find: Callable[..., Entity],
    row: Callable[[Transaction, Entity], Row],
    *,
    has_org: bool = False,
) -> None:
    """Adds list, revoke and restore. `find` gets a transaction, a name and, if it has one, org."""

    @topic.command("list")
    @in_transaction
    def list_all(tx: Transaction) -> list[Row]:
        """List them by name, the revoked included."""
        return rows.by_name(row(tx, entity) for entity in tx.scan(table))

    @topic.command()
    @click.argument("name")
    @in_transaction
    def revoke(tx: Transaction, **which: str) -> Row:
        """Withdraw the access that it gives. Schedules keep firing."""
        return row(tx, administration.set_active(tx, table, find(tx, **which), active=False))

    @topic.command()
    @click.argument("name")
    @in_transaction
    def restore(tx: Transaction, **which: str) -> Row:
        """Undo a revocation."""
        return row(tx, administration.set_active(tx, table, find(tx, **which), active=True))

    if has_org:
        org_option(revoke)
        org_option(restore)


def _team(tx: Transaction, name: str, org: str | None) -> Team:
    return find_team(tx, name, org_id(tx, org))


add_common_commands(
    org, ORGANIZATIONS, lambda tx, name: find_organization(tx, name), rows.organization_row
)
add_common_commands(team, TEAMS, _team, rows.team_row, has_org=True)
add_common_commands(member, MEMBERS, lambda tx, name: find_member(tx, name), rows.member_row)


@org.command("create")
@click.argument("name")
@in_first_transaction
def create_org(tx: Transaction, name: str) -> Row:
    """Create an organization, unless it exists."""
    return rows.organization_row(tx, administration.create_organization(tx, name))


@org.command()
@click.argument("name")
@click.argument("state", type=click.Choice(["on", "off"], case_sensitive=False))
@in_transaction
def services(tx: Transaction, name: str, state: str) -> Row:
    """Let its services' keys in, or shut them all out."""
    organization = find_organization(tx, name)
    administration.allow_services(tx, organization, enabled=state == "on")
    return rows.organization_row(tx, organization)


@org.command()
@click.argument("name")
@on_engine
def halt(engine: Engine, name: str) -> Row:
    """Stop the schedules and retries of all its agents."""
    return _for_all_agents(engine, name, halts.halt_organization)


@org.command()
@click.argument("name")
@on_engine
def reset(engine: Engine, name: str) -> Row:
    """Lift its halt. What fell due meanwhile does not fire."""
    return _for_all_agents(engine, name, halts.reset_organization)


def _for_all_agents(engine: Engine, name: str, change: Callable[[Engine, str], int]) -> Row:
    id_ = engine.transact(lambda tx: find_organization(tx, name).id)
    changed = change(engine, id_)
    row = engine.transact(lambda tx: rows.organization_row(tx, find_organization(tx, id_)))
    return {**row, "agents_changed": changed}


@team.command("create")
@click.argument("name")
@click.option("--org", metavar="ORG", required=True, help="The organization that it is part of.")
@in_transaction
def create_team(tx: Transaction, name: str, org: str) -> Row:
    """Create a Team, unless it exists."""
    return rows.team_row(tx, administration.create_team(tx, find_organization(tx, org), name))


@team.command("add-member")
@click.argument("team")
@click.argument("member")
@org_option
@in_transaction
def add_member(tx: Transaction, team: str, member: str, org: str | None) -> Row:
    """Add a member of the Team's organization."""
    found = find_member(tx, member)
    administration.set_team_member(tx, _team(tx, team, org), found, included=True)
    return rows.member_row(tx, found)


@team.command("remove-member")
@click.argument("team")
@click.argument("member")
@org_option
@in_transaction
def remove_member(tx: Transaction, team: str, member: str, org: str | None) -> Row:
    """Remove a member. The agents that they made stay with the Team."""
    found = find_member(tx, member)
    administration.set_team_member(tx, _team(tx, team, org), found, included=False)
    return rows.member_row(tx, found)


@member.command("create")
@click.argument("name")
@in_first_transaction
def create_member(tx: Transaction, name: str) -> Row:
    """Create a member, unless they exist."""
    return rows.member_row(tx, administration.create_member(tx, name))


@member.command()
@click.argument("name")
@click.option("--org", metavar="ORG", required=True, help="The organization to join.")
@click.option(
    "--role",
    type=click.Choice(get_args(Role), case_sensitive=False),
    help="A viewer only reads.  [default: the role they have, or manager]",
)
@in_transaction
def join(tx: Transaction, name: str, org: str, role: Role | None) -> Row:
    """Join an organization, or change role in it."""
    found = find_member(tx, name)
    administration.join(tx, found, find_organization(tx, org), role)
    return rows.member_row(tx, found)


@member.command()
@click.argument("name")
@click.option("--org", metavar="ORG", required=True, help="The organization to leave.")
@in_transaction
def leave(tx: Transaction, name: str, org: str) -> Row:
    """Leave an organization and its Teams."""
    found = find_member(tx, name)
    administration.leave(tx, found, find_organization(tx, org))
    return rows.member_row(tx, found)
