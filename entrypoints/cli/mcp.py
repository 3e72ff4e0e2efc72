"""`agentcron mcp`: an MCP server on standard input and output."""

import sys

import click

from agentcron.entrypoints.cli.job.options import url_option
from agentcron.entrypoints.cli.times import machine_zone


@click.command(no_args_is_help=True)
@click.option(
    "--to", "targets", metavar="TARGET...", multiple=True, required=True, help="What it may wake."
)
@click.argument("more_targets", nargs=-1, metavar="")
@click.option(
    "--max-wakeups-per-day",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most that its jobs may make in any 24 hours.  [default: 200]",
)
@click.option("--timezone", "-z", metavar="ZONE", help="The user's.  [default: this machine's]")
@url_option
def mcp(
    targets: tuple[str, ...],
    more_targets: tuple[str, ...],
    max_wakeups_per_day: int | None,
    timezone: str | None,
    url: str | None,
) -> None:
    """Let a model schedule your targets, over MCP.

    An MCP client starts this, and talks to it on standard input and output.

    \b
        claude mcp add agentcron -- agentcron mcp --to helper phone
    """
    from agentcron.entrypoints.cli.mcp_relay import RelayToolbox
    from agentcron.entrypoints.mcp import stdio

    query = {
        "to": [*targets, *more_targets],
        "max_wakeups_per_day": max_wakeups_per_day,
        "timezone": timezone or machine_zone(),
    }
    stdio.serve(RelayToolbox(url, query), sys.stdin.buffer, sys.stdout.buffer)
