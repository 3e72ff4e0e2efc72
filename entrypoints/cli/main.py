"""The `agentcron` command. Each subcommand imports what it needs only when it runs."""

import click

from agentcron.entrypoints.cli.admin.command import admin
from agentcron.entrypoints.cli.api import api
from agentcron.entrypoints.cli.apply import apply
from agentcron.entrypoints.cli.demo.command import demo
from agentcron.entrypoints.cli.doctor import doctor
from agentcron.entrypoints.cli.export import export
from agentcron.entrypoints.cli.import_ import import_
from agentcron.entrypoints.cli.job.command import job
from agentcron.entrypoints.cli.listen import listen
from agentcron.entrypoints.cli.preview import preview
from agentcron.entrypoints.cli.pull.command import pull
from agentcron.entrypoints.cli.serve import serve
from agentcron.entrypoints.cli.sync_schedules import sync_schedules
from agentcron.entrypoints.cli.target.command import target
from agentcron.entrypoints.cli.worker import worker


@click.group(
    commands=[
        serve,
        api,
        worker,
        doctor,
        job,
        target,
        listen,
        pull,
        preview,
        demo,
        export,
        import_,
        apply,
        admin,
        sync_schedules,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="agentcron", message="agentcron %(version)s")
def main() -> None:
    """An alarm clock for AI agents and any service with a webhook.

    New here? Watch `agentcron demo`, then run `agentcron serve`.
    """
