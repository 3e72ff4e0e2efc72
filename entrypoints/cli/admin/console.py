"""`agentcron admin login-link` and `sign-out`."""

import click

from agentcron.core.access.authority import Member
from agentcron.core.access.names import find_member
from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import format_instant
from agentcron.core.console import sessions
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin.output import Row, print_result
from agentcron.entrypoints.cli.admin.running import in_transaction, json_option, opened


@click.command("login-link")
@click.option("--member", metavar="MEMBER", help="Sign in as this member.")
@click.option("--operator", is_flag=True, help="Sign in to the whole deployment.")
@json_option
def login_link(member: str | None, operator: bool, as_json: bool) -> None:
    """Print a link that signs one browser in to the console."""
    with opened() as engine:
        link = engine.transact(lambda tx: sessions.issue_link(tx, _whose(tx, member, operator)))
    if as_json:
        row = {"url": link.url, "expires_at": format_instant(link.expires_at_ms)}
        print_result(row, as_json=True)
    else:
        click.echo(link.url)
        click.echo(f"It works once, within {sessions.LINK_LIFETIME_MINUTES} minutes.", err=True)


@click.command("sign-out")
@click.option("--member", metavar="MEMBER", help="This member's.")
@click.option("--operator", is_flag=True, help="The operator's.")
@in_transaction
def sign_out(tx: Transaction, member: str | None, operator: bool) -> Row:
    """End someone's console sessions and unused links."""
    ended = sessions.sign_out_everywhere(tx, _whose(tx, member, operator))
    return {"sessions_ended": ended.sessions, "links_voided": ended.links}


def _whose(tx: Transaction, member: str | None, operator: bool) -> Member | None:
    if (member is not None) == operator:
        raise invalid("member", "Give either --member or --operator.")
    return None if member is None else find_member(tx, member)
