from contextlib import suppress
from pathlib import Path

import click

from agentcron.entrypoints.cli.job.options import credentials_option, json_option


@click.command()
@click.option(
    "--bind",
    default="127.0.0.1:9000",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen. Port 0 picks a free one.",
)
@credentials_option
@json_option
def listen(bind: str, credentials: Path, as_json: bool) -> None:
    """Run a local webhook that prints its triggers.

    It answers every challenge, and checks the signatures of jobs made with `agentcron job`.
    Triggers go to standard output, and all else to standard error.
    """
    from agentcron.core.base.errors import CannotStart
    from agentcron.entrypoints.cli.job.credentials import CredentialsFile
    from agentcron.entrypoints.cli.listen_server import PrintingReceiver
    from agentcron.entrypoints.processes import listener

    try:
        bound = listener.listen(bind)
    except CannotStart as problem:
        raise click.ClickException(str(problem)) from None
    origin = listener.local_url(*bound.getsockname()[:2])
    host = origin.removeprefix("http://").rpartition(":")[0].strip("[]")
    with (
        PrintingReceiver(bound, CredentialsFile(credentials), as_json) as receiver,
        suppress(KeyboardInterrupt),
    ):
        click.echo(
            f"Listening on {origin}/hook\n"
            "The service must be allowed to reach it: "
            f"AGENTCRON_ALLOW_NETWORKS={host}/{128 if ':' in host else 32} agentcron serve\n"
            f"Then try: agentcron job create {origin}/hook --interval-sec 60",
            err=True,
        )
        receiver.serve_forever()
