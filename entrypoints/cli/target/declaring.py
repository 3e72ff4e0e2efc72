"""`agentcron target add`, `list`, `show`, `grant` and `remove`."""

import os
from itertools import islice
from typing import Any

import click

from agentcron.core.access.authority import MEMBERS
from agentcron.core.access.names import find_member
from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.caps import cap_fields
from agentcron.core.management import declaring_targets as targets
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.answers import without_secrets
from agentcron.core.targets.declared import DeclaredTarget, check_name, usable_targets
from agentcron.core.targets.recipes import check_recipe
from agentcron.core.targets.spending import hold_on_target
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.cli.admin.output import Row, print_result
from agentcron.entrypoints.cli.admin.running import in_transaction, json_option, on_engine, opened
from agentcron.entrypoints.cli.after_dashes import CommandAfterDashes
from agentcron.entrypoints.cli.caps import cost_cap_option, token_cap_option
from agentcron.entrypoints.cli.service import open_service
from agentcron.entrypoints.config.escaping import printable
from agentcron.entrypoints.config.preset_files import preset_names
from agentcron.entrypoints.config.target_recipes import build_recipe

_JOBS_NAMED = 5


@click.command(cls=CommandAfterDashes, no_args_is_help=True)
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--preset", metavar="NAME|FILE", help=f"One of {', '.join(preset_names())}.")
@click.option("--model", help="The model, or the server's agent, that a preset asks for.")
@click.option("--cwd", metavar="DIR", help="A command's folder. Default: this one.")
@click.option("--env", metavar="VAR", multiple=True, help="A variable to pass on to a command.")
@click.option("--url", help="Send a request here.")
@click.option("--method", help="The request's method. Default POST.")
@click.option("--header", "headers", metavar="'K: V'", multiple=True, help="A request's header.")
@click.option("--body", metavar="TEMPLATE", help="The request's body. Default {{prompt}}.")
@click.option("--result", metavar="EXPR", help="The part of the reply to keep, in JMESPath.")
@click.option("--token-env", metavar="VAR", help="The variable that holds the agent's token.")
@click.option("--webhook", metavar="URL", help="Send signed triggers here.")
@click.option("--notify", metavar="APPRISE_URL", help="Send messages to a chat, phone or mailbox.")
@click.option("--path", help="A file or a folder, for jobs to watch.")
@click.option("--grant", "members", metavar="MEMBER", multiple=True, help="Let their keys use it.")
@token_cap_option
@cost_cap_option
@json_option
def add(name: str, members: list[str], as_json: bool, **options: Any) -> None:
    """Declare a target, or update the one of this name.

    \b
        agentcron target add coder --preset claude --cwd ~/project -- --allowedTools Edit
        agentcron target add helper --preset a2a --url http://127.0.0.1:9999
        agentcron target add report -- ./report.sh
        agentcron target add bot --url http://127.0.0.1:9000/chat --body '{"message": "{{prompt}}"}'
        agentcron target add phone --notify ntfys://ntfy.sh/my-topic
    """
    with open_service() as service:
        options["headers"] = dict(map(_header, options["headers"]))
        given = {key: value for key, value in options.items() if value or value == ""}
        recipe = build_recipe(os.environ, **given)
        check_name(name)
        check_recipe(recipe)
        service.start_if_own()
    with opened(may_create=True) as engine:
        # First, so that a mistyped member changes nothing.
        ids = engine.transact(lambda tx: [find_member(tx, member).id for member in members])
        _, secret = targets.declare_target(engine, name, recipe)

        def grant_all(tx: Transaction) -> Row:
            for member_id in ids:
                targets.set_grant(tx, name, member_id, granted=True)
            return _detail(tx, targets.named_target(tx, name))

        row = engine.transact(grant_all)
    print_result({**row, "hmac_secret": secret} if secret else row, as_json=as_json)
    if secret:
        click.echo("Store hmac_secret now. It is not shown again.", err=True)


@click.command("list")
@in_transaction
def list_targets(tx: Transaction) -> list[Row]:
    """List the targets by name."""
    return [_row(tx, target) for target in usable_targets(tx, None)]


@click.command()
@click.argument("name")
@in_transaction
def show(tx: Transaction, name: str) -> Row:
    """Show a target, without its secrets."""
    return _detail(tx, targets.named_target(tx, name))


@click.command()
@click.argument("name")
@click.argument("member")
@click.option("--revoke", is_flag=True, help="Take the grant away. Their jobs on it then fail.")
@in_transaction
def grant(tx: Transaction, name: str, member: str, revoke: bool) -> Row:
    """Let a member's keys use a target."""
    return _row(tx, targets.set_grant(tx, name, find_member(tx, member).id, granted=not revoke))


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask, even if jobs use it.")
@on_engine
def remove(engine: Engine, name: str, yes: bool) -> Row:
    """Remove a target. It asks first if jobs use it, since their runs will fail."""
    tx = engine.begin(engine.clock.now_ms())
    row, jobs = _row(tx, targets.named_target(tx, name)), targets.jobs_using(tx, name)
    if not yes and (names := [job.key or job.id for job in islice(jobs, _JOBS_NAMED)]):
        more = f" and {others:,} more" if (others := sum(1 for _ in jobs)) else ""
        question = f"These jobs use it, and will fail: {', '.join(names)}{more}. Remove it?"
        click.confirm(printable(question), abort=True, err=True)
    targets.remove_target(engine, name)
    return row


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise invalid("header", "Write a header as 'Name: value'.")
    return name.strip(), value.strip()


def _row(tx: Transaction, target: DeclaredTarget) -> Row:
    members = [member.name for member in tx.peek(MEMBERS, target.member_ids)]
    return {"name": target.name, "kind": target.kind, "granted_to": sorted(members)}


def _detail(tx: Transaction, target: DeclaredTarget) -> Row:
    """A URL's path and the values of headers and variables are left out: any may be a secret."""
    recipe, row = target.open_recipe(tx), dict(_row(tx, target))
    if recipe.preset:
        row |= {"preset": recipe.preset, "keeps_session": recipe.keeps_session}
    if recipe.argv:
        argv = [without_secrets(argument, recipe) for argument in recipe.argv]
        row |= {"command": argv, "cwd": recipe.cwd, "env": sorted(recipe.env)}
    elif request := recipe.request:
        row |= {"method": request.method, "url": f"{parse_url(request.url).origin}/***"}
        row["headers"] = list(request.headers)
        if not recipe.preset:
            row["result"] = recipe.answer.text
    elif target.endpoint:
        row["url"] = f"{target.endpoint.origin}/***"
    else:
        row["url"] = f"{recipe.url.partition(':')[0]}://***"
    row |= cap_fields(target.caps)
    if hold := hold_on_target(tx, target):
        row["room_at"] = format_instant(hold.room_at_ms)
    return row
