"""The options that the `job` commands share with each other, `listen`, `pull` and `apply`."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click


def _usual_credentials() -> Path:
    return Path(click.get_app_dir("agentcron"), "credentials.json")


credentials_option = click.option(
    "--credentials",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    default=_usual_credentials,
    help="Where tokens and secrets are kept.  [default: ~/.config/agentcron/credentials.json]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for a program.")
url_option = click.option(
    "--url",
    metavar="URL",
    help="Where the service is.  [default: AGENTCRON_URL, the store here, or your own]",
)


def _job_names(context: click.Context, _argument: click.Parameter, start: str) -> list[str]:
    from agentcron.entrypoints.cli.job.session import open_session

    with (
        suppress(click.ClickException),
        open_session(context.params.get("url"), _usual_credentials(), as_json=False) as session,
    ):
        return sorted(name for name in session.names() if name.startswith(start))
    return []


job_argument = click.argument("id_or_name", metavar="JOB", shell_complete=_job_names)


def with_session(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and passes the `Session` that they describe in their place."""

    @wraps(command)
    def run(url: str | None, credentials: Path, as_json: bool, **arguments: Any) -> None:
        from agentcron.entrypoints.cli.job.session import open_session

        with open_session(url, credentials, as_json) as session:
            command(session, **arguments)

    return url_option(credentials_option(json_option(run)))
