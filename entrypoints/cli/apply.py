"""`agentcron apply`: make the service's jobs, targets and agents match a file."""

import json
import os
from pathlib import Path

import click

from agentcron.entrypoints.cli.job.options import json_option, url_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@click.option("--prune", is_flag=True, help="Remove what FILE made and no longer declares.")
@click.option("--adopt", is_flag=True, help="Count all that FILE declares as made by it.")
@url_option
@click.option(
    "--secrets",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Where signing secrets go.  [default: jobs.secrets.json, for jobs.toml]",
)
@json_option
def apply(
    file: Path,
    dry_run: bool,
    prune: bool,
    adopt: bool,
    url: str | None,
    secrets: Path | None,
    as_json: bool,
) -> None:
    """Make jobs, targets and agents match a TOML file.

    It is always safe to run again. If there is no service, this starts your own.
    """
    from functools import partial

    from agentcron.adapters.clock import SystemClock
    from agentcron.entrypoints.apply.errors import CannotApply, about
    from agentcron.entrypoints.apply.reading import read_file
    from agentcron.entrypoints.apply.run import Request, apply_file
    from agentcron.entrypoints.apply.secrets_file import SecretsFile
    from agentcron.entrypoints.cli.apply_access import empty_service, is_first_use, service_access
    from agentcron.entrypoints.cli.service import open_service

    now_ms, say = SystemClock().now_ms(), partial(click.echo, err=as_json)
    try:
        with about(str(file)):
            declared = read_file(file, os.environ, now_ms)
        secrets_file = SecretsFile(secrets or file.with_suffix(".secrets.json"))
        request = partial(Request, declared, secrets_file, now_ms, prune=prune, adopt=adopt)
        with open_service(url) as service:
            if is_new := is_first_use(service):  # A dry run, or a mistake, starts no service.
                steps = apply_file(
                    empty_service(), request(dry_run=True), say if dry_run else lambda _: None
                )
            if not (is_new and dry_run):
                with service_access(service, declared, dry_run=dry_run) as access:
                    steps = apply_file(access, request(dry_run=dry_run), say)
                    if declared.jobs or declared.agents:
                        service.warn_if_no_worker(access.client)
    except CannotApply as problem:
        raise click.ClickException(str(problem)) from None
    if as_json:
        click.echo(json.dumps({"dry_run": dry_run, "steps": steps}))
