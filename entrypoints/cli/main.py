"""The `agentcron` command. Each subcommand imports what it needs only when it runs."""

import click

from agentcron.entrypoints.cli.add import add
from agentcron.entrypoints.cli.admin.command import admin
from agentcron.entrypoints.cli.api import api
from agentcron.entrypoints.cli.apply import apply
from agentcron.entrypoints.cli.console import console
from agentcron.entrypoints.cli.demo.command import demo
from agentcron.entrypoints.cli.doctor import doctor
from agentcron.entrypoints.cli.export import export
from agentcron.entrypoints.cli.import_ import import_
from agentcron.entrypoints.cli.import_crontab import import_crontab
from agentcron.entrypoints.cli.job.command import job
from agentcron.entrypoints.cli.listen import listen
from agentcron.entrypoints.cli.logs import logs
from agentcron.entrypoints.cli.mcp import mcp
from agentcron.entrypoints.cli.preview import preview
from agentcron.entrypoints.cli.pull.command import pull
from agentcron.entrypoints.cli.runs import runs
from agentcron.entrypoints.cli.serve import serve
from agentcron.entrypoints.cli.sync_schedules import sync_schedules
from agentcron.entrypoints.cli.target.command import target
from agentcron.entrypoints.cli.up import down, up
from agentcron.entrypoints.cli.worker import worker

SECTIONS = {
    "Every day": [add, logs, runs, job, target, preview, console, apply, mcp, import_crontab],
    "The service": [up, down, doctor, serve, api, worker],
    "Webhooks and inboxes": [demo, listen, pull],
    "Administration": [admin, export, import_, sync_schedules],
}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{it.name:14}", it.get_short_help_str(65)) for it in commands]
                )


@click.group(
    cls=_Sectioned,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="agentcron", message="agentcron %(version)s")
def main() -> None:
    """An alarm clock for AI agents and any service with a webhook.

    \b
        agentcron add hello "in 2 seconds" -- echo hello
        agentcron logs hello
    """
