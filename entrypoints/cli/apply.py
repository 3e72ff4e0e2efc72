"""`agentcron apply`: make the service's agents match a file."""

import os
from pathlib import Path

import click

from agentcron.entrypoints.cli.job.options import url_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@click.option("--prune", is_flag=True, help="Remove what FILE leaves out of its agents.")
@url_option
@click.option(
    "--secrets",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Where signing secrets go.  [default: agents.secrets.json, for agents.toml]",
)
def apply(file: Path, dry_run: bool, prune: bool, url: str, secrets: Path | None) -> None:
    """Make the service's agents match a TOML file.

    The key comes from AGENTCRON_API_KEY. It is always safe to run again.
    """
    from agentcron.adapters.clock import SystemClock
    from agentcron.entrypoints.apply.errors import CannotApply, about
    from agentcron.entrypoints.apply.reading import read_agents
    from agentcron.entrypoints.apply.run import apply_agents
    from agentcron.entrypoints.apply.secrets_file import SecretsFile
    from agentcron.entrypoints.client.client import Client
    from agentcron.entrypoints.client.errors import ApiError, NoAnswer

    def connect() -> Client:
        if not (api_key := os.environ.get("AGENTCRON_API_KEY")):
            raise CannotApply(
                "Set AGENTCRON_API_KEY. The operator makes a key with `agentcron admin key create`."
            )
        try:
            return Client(url, api_key=api_key)
        except ValueError as problem:
            raise CannotApply(str(problem).replace("api_key", "AGENTCRON_API_KEY")) from None

    try:
        with about(str(file)):
            agents = read_agents(file, os.environ, SystemClock().now_ms())
        secrets_file = SecretsFile(secrets or file.with_suffix(".secrets.json"))
        with connect() as client:
            apply_agents(client, agents, secrets_file, click.echo, dry_run=dry_run, prune=prune)
    except NoAnswer as problem:
        raise click.ClickException(
            f"{problem}. Check --url or AGENTCRON_URL, and run this again."
        ) from None
    except (CannotApply, ApiError) as problem:
        raise click.ClickException(str(problem)) from None
