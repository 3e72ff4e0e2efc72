"""What the operator's commands share: the store, `--json`, and one-line refusals."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.cli import startup
from agentcron.entrypoints.cli.admin.output import Row, print_result
from agentcron.entrypoints.config.escaping import printable

if TYPE_CHECKING:
    from agentcron.core.storage.engine import Engine
    from agentcron.entrypoints.config.location import Location

Action = Callable[..., Row | Iterable[Row]]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
org_option = click.option("--org", metavar="ORG", help="Look only in this organization.")


@contextmanager
def opened(*, may_create: bool = False, location: "Location | None" = None) -> Iterator["Engine"]:
    with startup.starting("text", location=location) as container:
        if may_create:
            startup.check_may_create_database()
        else:
            startup.check_database_exists(container.settings().store_url)
        engine = container.engine()
        try:
            with closing(engine.store):
                if location is None:
                    _warn_of_another_service(engine)
                yield engine
        except Refusal as refusal:
            raise click.ClickException(printable(refusal.message)) from None


def _warn_of_another_service(engine: "Engine") -> None:
    """It is no refusal, since one service may have two addresses."""
    from agentcron.entrypoints.config.location import is_same_url, locate

    store, url = locate()
    if store != "folder" or not url:
        return
    if (served_at := engine.deployment.link("")) and not is_same_url(url, served_at):
        warning = (
            f"Warning: this works on ./agentcron.db, whose service is at {served_at}, and not at "
            "the address in AGENTCRON_URL."
        )
        click.echo(printable(warning), err=True)


def on_engine(action: Action, *, may_create: bool = False) -> Action:
    """Makes a command's callback of a function that takes the engine and returns what to print."""

    @wraps(action)
    def run(*, as_json: bool, **arguments: Any) -> Any:
        with opened(may_create=may_create) as engine:
            print_result(action(engine, **arguments), as_json=as_json)

    return json_option(run)


def in_transaction(action: Action, *, may_create: bool = False) -> Action:
    """Like `on_engine`, for a function of one transaction. It prints only what was committed."""

    @wraps(action)
    def transact(engine: "Engine", **arguments: Any) -> Row | Iterable[Row]:
        return engine.transact(partial(action, **arguments))

    return on_engine(transact, may_create=may_create)


def in_first_transaction(action: Action) -> Action:
    """Like `in_transaction`, for what can be the first thing that a store holds."""
    return in_transaction(action, may_create=True)
