import shutil
from pathlib import Path

import click

from agentcron.entrypoints.cli.job.options import credentials_option, url_option

_EXAMPLES = """\b
Examples:
  agentcron pull --job digest -- python3 digest.py
  agentcron pull --agent AGENT_ID --once -- ./wake-up
"""


@click.command(epilog=_EXAMPLES, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option(
    "--job",
    metavar="JOB",
    help="A saved job's id or name, or an id whose token is in AGENTCRON_JOB_TOKEN.  "
    "[default: your only saved job]",
)
@click.option("--agent", metavar="ID", help="An agent, whose key is in AGENTCRON_API_KEY.")
@click.option("--once", is_flag=True, help="Exit after one trigger, with 1 if it failed.")
@click.option(
    "--lease-sec",
    type=int,
    default=60,
    show_default=True,
    help="How long a trigger stays ours without a renewal.",
)
@url_option
@credentials_option
def pull(
    command: tuple[str, ...],
    job: str | None,
    agent: str | None,
    once: bool,
    lease_sec: int,
    url: str | None,
    credentials: Path,
) -> None:
    """Run a command for each trigger in an inbox.

    COMMAND runs with no shell, and gets the trigger on standard input. Exit status 0 is success,
    and any other is retried. To steer, it writes JSON such as {"next_in_sec": 600} to the file
    that AGENTCRON_STEERING_FILE names.
    """
    from agentcron.entrypoints.cli.pull.consumer import Consumer
    from agentcron.entrypoints.cli.pull.source import open_source

    if job is not None and agent is not None:
        raise click.UsageError("Give --job or --agent, not both.")
    if shutil.which(command[0]) is None:
        raise click.UsageError(
            f"{command[0]!r} is not on PATH, or is not executable. "
            "For a line of shell, write: -- sh -c 'LINE'"
        )
    with open_source(url, credentials, job, agent) as source:
        if not Consumer(source, command, lease_sec).run(once=once):
            raise SystemExit(1)
