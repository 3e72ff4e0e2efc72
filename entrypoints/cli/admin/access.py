"""`agentcron admin service` and `key`."""

import click

from agentcron.core.access import administration
from agentcron.core.access import api_keys as keys
from agentcron.core.access.authority import API_KEYS, MEMBERS, SERVICES, Member, Service
from agentcron.core.access.names import find_member, find_organization, find_service
from agentcron.core.agents.directory import set_agent_grant
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.base.identifiers import is_uuid
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin import rows
from agentcron.entrypoints.cli.admin.output import Row, print_result
from agentcron.entrypoints.cli.admin.people import add_common_commands, org_id
from agentcron.entrypoints.cli.admin.running import in_transaction, json_option, opened, org_option

service = click.Group("service", help="Services: programs that reach only named schedules.")
key = click.Group("key", help="API keys.")

_agent_option = click.option("--agent", "agents", metavar="AGENT", multiple=True, help="An agent.")
_team_option = click.option("--team", "teams", metavar="TEAM", multiple=True, help="A whole Team.")


def _service(tx: Transaction, name: str, org: str | None) -> Service:
    return find_service(tx, name, org_id(tx, org))


add_common_commands(service, SERVICES, _service, rows.service_row, has_org=True)


@service.command("create")
@click.argument("name")
@click.option("--org", metavar="ORG", required=True, help="The organization that it works for.")
@in_transaction
def create_service(tx: Transaction, name: str, org: str) -> Row:
    """Create a service with no grants, unless it exists."""
    return rows.service_row(tx, administration.create_service(tx, find_organization(tx, org), name))


@service.command()
@click.argument("name")
@_agent_option
@_team_option
@org_option
@in_transaction
def grant(tx: Transaction, name: str, agents: list[str], teams: list[str], org: str | None) -> Row:
    """Let it reach the schedules of agents or Teams in its organization."""
    return _set_grants(tx, _service(tx, name, org), agents, teams, granted=True)


@service.command()
@click.argument("name")
@_agent_option
@_team_option
@org_option
@in_transaction
def ungrant(
    tx: Transaction, name: str, agents: list[str], teams: list[str], org: str | None
) -> Row:
    """Take grants away. It prints those that are left."""
    return _set_grants(tx, _service(tx, name, org), agents, teams, granted=False)


def _set_grants(
    tx: Transaction, service: Service, agents: list[str], teams: list[str], *, granted: bool
) -> Row:
    if not agents and not teams:
        raise invalid("grant", "Give --agent or --team.")
    for agent in agents:
        set_agent_grant(tx, service, agent, granted=granted)
    for team in teams:
        administration.set_team_grant(tx, service, team, granted=granted)
    return rows.service_row(tx, service)


@key.command("create")
@click.option("--member", metavar="MEMBER", help="Its holder. A personal key creates a new one.")
@click.option("--service", metavar="SERVICE", help="Its holder, if that is a service.")
@click.option("--org", metavar="ORG", help="Make it a key to this organization, not personal.")
@click.option(
    "--scope",
    "scopes",
    metavar=f"[{'|'.join(keys.SCOPES)}]",
    multiple=True,
    default=keys.DEFAULT_SCOPES,
    show_default=True,
    help="Give it once for each scope.",
)
@json_option
def create_key(
    member: str | None, service: str | None, org: str | None, scopes: list[str], as_json: bool
) -> None:
    """Make a new key, and show it this once."""
    if (member is None) == (service is None):
        raise click.ClickException("Give either --member or --service.")

    def issue(tx: Transaction) -> tuple[Row, str | None]:
        organization = None if org is None else find_organization(tx, org)
        holder: Member | Service
        if member is None:
            holder, note = _service(tx, service or "", org), None
        else:
            holder, note = _member(tx, member, may_create=org is None)
        issued = keys.issue_key(tx, holder, organization, _split(scopes))
        return {"api_key": issued.plain, **rows.key_row(tx, issued.key)}, note

    with opened(may_create=service is None and org is None) as engine:
        row, note = engine.transact(issue)
    print_result(row, as_json=as_json)
    if note:
        click.echo(note, err=True)


def _member(tx: Transaction, name: str, *, may_create: bool) -> tuple[Member, str | None]:
    """Find or create the member, with a note if they are new, as the name may be a slip."""
    try:
        return find_member(tx, name), None
    except Refusal:
        if not may_create or is_uuid(name.strip()):
            raise
    created = administration.create_member(tx, name)
    hint = near_miss(created.name, (other.name for other in tx.scan(MEMBERS)))
    return created, f"Created the member {created.name!r}.{hint}"


@key.command("list")
@click.option("--member", metavar="MEMBER", help="Only this member's.")
@click.option("--service", metavar="SERVICE", help="Only this service's.")
@org_option
@in_transaction
def list_keys(
    tx: Transaction, member: str | None, service: str | None, org: str | None
) -> list[Row]:
    """List keys by their prefixes, oldest first."""
    member_id = None if member is None else find_member(tx, member).id
    service_id = None if service is None else _service(tx, service, org).id
    organization_id = org_id(tx, org)
    return [
        rows.key_row(tx, found)
        for found in sorted(tx.scan(API_KEYS), key=lambda found: found.created_at_ms)
        if member_id in (None, found.member_id)
        and service_id in (None, found.service_id)
        and organization_id in (None, found.organization_id)
    ]


@key.command("revoke")
@click.argument("key")
@in_transaction
def revoke_key(tx: Transaction, key: str) -> Row:
    """Revoke a key for good. KEY is its id, its prefix or the key itself."""
    return rows.key_row(tx, keys.revoke_key(tx, key))


@key.command("scopes")
@click.argument("key")
@click.argument("scopes", nargs=-1, required=True)
@in_transaction
def set_scopes(tx: Transaction, key: str, scopes: list[str]) -> Row:
    """Replace a key's scopes."""
    return rows.key_row(tx, keys.set_scopes(tx, key, _split(scopes)))


def _split(scopes: list[str]) -> list[str]:
    """Split lists of scopes, so that they can be pasted as a table shows them."""
    return " ".join(scopes).replace(",", " ").lower().split()
