"""`agentcron apply`: make the service's agents, targets and jobs match a file."""

import os
from contextlib import ExitStack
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
def apply(file: Path, dry_run: bool, prune: bool, url: str | None, secrets: Path | None) -> None:
    """Make the service's agents, targets and jobs match a TOML file.

    The key comes from AGENTCRON_API_KEY. It is always safe to run again.
    Targets are written to the store, so they need the service's AGENTCRON_STORE.
    """
    from agentcron.adapters.clock import SystemClock
    from agentcron.entrypoints.apply.errors import CannotApply, about
    from agentcron.entrypoints.apply.reading import read_file
    from agentcron.entrypoints.apply.run import apply_file
    from agentcron.entrypoints.apply.secrets_file import SecretsFile
    from agentcron.entrypoints.apply.targets import TargetPlan, plan_targets
    from agentcron.entrypoints.cli.admin.running import opened
    from agentcron.entrypoints.cli.service import open_service
    from agentcron.entrypoints.client.client import Client
    from agentcron.entrypoints.client.errors import ApiError, NoAnswer

    api_key, now_ms = os.environ.get("AGENTCRON_API_KEY") or None, SystemClock().now_ms()

    def connect() -> Client:
        if not api_key and (declared.agents or declared.jobs):
            raise CannotApply(
                "Set AGENTCRON_API_KEY. The operator makes a key with `agentcron admin key create`."
            )
        try:
            with open_service(url) as service:
                address = service.url
            return Client(address, api_key=api_key)
        except ValueError as problem:
            raise CannotApply(str(problem).replace("api_key", "AGENTCRON_API_KEY")) from None

    def plan_in_store() -> TargetPlan:
        if not declared.targets:
            return TargetPlan()
        try:
            engine = resources.enter_context(opened(may_create=not (dry_run or api_key)))
        except click.ClickException as problem:
            raise CannotApply(
                "[[targets]] are declared only on the service's machine, in its store, which "
                f"cannot be opened here. {problem.message}"
            ) from None
        return plan_targets(engine, declared.targets, api_key, secrets_file)

    try:
        with about(str(file)):
            declared = read_file(file, os.environ, now_ms)
        secrets_file = SecretsFile(secrets or file.with_suffix(".secrets.json"))
        with connect() as client, ExitStack() as resources:
            apply_file(
                client,
                declared,
                plan_in_store,
                secrets_file,
                click.echo,
                now_ms=now_ms,
                dry_run=dry_run,
                prune=prune,
            )
    except NoAnswer as problem:
        raise click.ClickException(
            f"{problem}. Check --url or AGENTCRON_URL, and run this again."
        ) from None
    except (CannotApply, ApiError) as problem:
        raise click.ClickException(str(problem)) from None
