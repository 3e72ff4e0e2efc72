"""What the commands that open the store share: options, and the checks before they start."""

import os
import shlex
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from agentcron.adapters.storage.urls import sqlite_path
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable
from agentcron.entrypoints.config.logs import FORMATTERS, configure_logging, flush_logs

if TYPE_CHECKING:
    from agentcron.entrypoints.config.container import Container
    from agentcron.entrypoints.config.location import Location

SETTINGS_HELP = """\b
Settings are environment variables. The usual ones (docs/reference/settings.md has all):
  AGENTCRON_STORE               where data is kept [sqlite:///agentcron.db]
  AGENTCRON_SECRET_KEY          encrypts secrets [a file beside the database]
  AGENTCRON_PUBLIC_URL          where clients reach the API [the bind address]
  AGENTCRON_ALLOW_NETWORKS      private networks that webhooks may use [none]
  AGENTCRON_REGISTRATION_TOKEN  needed to create a job, if set
"""


class _LogFormatOption(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        """As with every setting, spaces around it are ignored and a blank is unset."""
        return (super().resolve_envvar_value(ctx) or "").strip() or None


bind_option = click.option(
    "--bind",
    default="127.0.0.1:8080",
    show_default=True,
    metavar="HOST:PORT",
    help="Where the API listens. Port 0 picks a free one.",
)
log_format_option = click.option(
    "--log-format",
    cls=_LogFormatOption,
    type=click.Choice(list(FORMATTERS), case_sensitive=False),
    default="text",
    show_default=True,
    envvar="AGENTCRON_LOG_FORMAT",
    show_envvar=True,
    help="How events are written to standard error, one per line.",
)


@contextmanager
def starting(
    log_format: str, *, is_service: bool = False, location: "Location | None" = None
) -> Iterator["Container"]:
    """Gives the container, and turns whatever stops the start into a one-line error.

    A service has the environment's settings, and any other command those of the service it means.
    A program that calls `main(obj=container)` runs the command on its own container.
    """
    from agentcron.entrypoints.config.container import Container
    from agentcron.entrypoints.config.location import Location, locate
    from agentcron.entrypoints.config.settings import Settings

    location = location or (Location("named") if is_service else locate())
    configure_logging(log_format, may_wait=not is_service)
    container = click.get_current_context().obj or Container()
    try:
        if location.store == "own":
            container.settings.override(Settings.from_environment(location.environment()))
        if container.settings().store_url.lower().startswith("memory:"):
            raise CannotStart(
                "AGENTCRON_STORE cannot be memory://, which the API and the worker could not "
                "share. Use sqlite:///agentcron.db."
            )
        yield container
    except (CannotStart, StoreNeedsRepair) as problem:
        raise click.ClickException(str(problem)) from None
    except StoreUnavailable as problem:
        raise click.ClickException(
            f"The store is unavailable ({problem}). Check AGENTCRON_STORE."
        ) from None
    finally:
        flush_logs()


def check_database_exists(store_url: str) -> None:
    """Refuse an SQLite file that is not there, since opening it would create it."""
    database = sqlite_path(store_url)
    if database and not (os.path.isfile(database) and database.stat().st_size):  # noqa: PTH113
        raise click.ClickException(
            f"There is no database at {database.absolute()}. Set AGENTCRON_STORE as the "
            "service has it, or start your own with `agentcron up`."
        )


def check_may_create_database() -> None:
    """Refuse to make a database in this folder if the service that is meant must be elsewhere."""
    from agentcron.entrypoints.config.location import DEFAULT_DATABASE, locate, served_from

    if (location := locate()).store != "none":
        return
    if location.url:
        raise click.ClickException(
            "This command works on the store of the service in AGENTCRON_URL. Run it on that "
            "machine, with AGENTCRON_STORE as the service has it."
        )
    # Looked for again, since a `serve` in this folder may have started meanwhile.
    if (folder := served_from()) and not DEFAULT_DATABASE.exists():
        raise click.ClickException(
            f"There is no database here, but a service is running in {folder}. Run this there, or "
            "set AGENTCRON_STORE as the service has it."
        )
    click.echo(
        f"There is no service yet, so this makes {DEFAULT_DATABASE} for `agentcron serve` in this "
        "folder.",
        err=True,
    )


def open_api(container: "Container", bind: str) -> socket.socket:
    """Listens, checks the key and the store, and says where to connect."""
    from agentcron.entrypoints.config.location import serving_here
    from agentcron.entrypoints.processes.listener import listen, local_url, public_url

    listener = click.get_current_context().with_resource(listen(bind))
    host, port = listener.getsockname()[:2]
    container.public_url.override(public_url(container.settings(), host, port))
    container.engine()
    click.get_current_context().with_resource(serving_here())
    url = local_url(host, port)
    click.echo(
        f"agentcron is listening on {url}\n"
        f"Try: curl {shlex.quote(f'{url}/v1/schedules/preview')} "
        """-d '{"schedule": {"cron": "0 9 * * MON-FRI"}}'"""
    )
    return listener
