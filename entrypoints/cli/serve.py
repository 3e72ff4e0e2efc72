import click

from agentcron.entrypoints.cli import startup


@click.command(epilog=startup.SETTINGS_HELP)
@startup.bind_option
@startup.log_format_option
def serve(bind: str, log_format: str) -> None:
    """Run the whole service: the API and a worker.

    Either is restarted if it dies or stalls. On SIGTERM or Ctrl-C, attempts in flight finish
    first; a second Ctrl-C stops at once.
    """
    from agentcron.entrypoints.processes.service import run_service

    with startup.starting(log_format, is_service=True) as container:
        listener = startup.open_api(container, bind)
    run_service(container, listener)
