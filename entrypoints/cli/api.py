import click

from agentcron.entrypoints.cli import startup


@click.command(epilog=startup.SETTINGS_HELP)
@startup.bind_option
@startup.log_format_option
def api(bind: str, log_format: str) -> None:
    """Run the HTTP API alone.

    It sends no triggers: run `agentcron worker` beside it, with the same store and key.
    """
    from agentcron.entrypoints.processes.server import run_api
    from agentcron.entrypoints.processes.signals import StopSignals

    with startup.starting(log_format, is_service=True) as container:
        run_api(container, startup.open_api(container, bind), StopSignals().keep_going)
