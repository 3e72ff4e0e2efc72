"""The options that the `job` commands share with each other, `listen`, `pull` and `apply`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

credentials_option = click.option(
    "--credentials",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    default=lambda: Path(click.get_app_dir("agentcron"), "credentials.json"),
    help="Where tokens and secrets are kept.  [default: ~/.config/agentcron/credentials.json]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for a program.")
url_option = click.option(
    "--url",
    default="http://127.0.0.1:8080",
    show_default=True,
    envvar="AGENTCRON_URL",
    show_envvar=True,
    metavar="URL",
    help="Where the service is.",
)


def with_session(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and passes the `Session` that they describe in their place."""

    @wraps(command)
    def run(url: str, credentials: Path, as_json: bool, **arguments: Any) -> None:
        from agentcron.entrypoints.cli.job.session import open_session

        with open_session(url, credentials, as_json) as session:
            command(session, **arguments)

    return url_option(credentials_option(json_option(run)))
