import click

from agentcron.entrypoints.cli import startup


@click.command(epilog=startup.SETTINGS_HELP)
@startup.log_format_option
def worker(log_format: str) -> None:
    """Run a worker alone, to send challenges and triggers.

    Any number can share a store. It waits for a store that is away. On SIGTERM or Ctrl-C,
    attempts in flight finish first.
    """
    from agentcron.entrypoints.processes.signals import StopSignals
    from agentcron.entrypoints.processes.worker import run_worker

    with startup.starting(log_format, is_service=True) as container:
        run_worker(container, StopSignals().keep_going)
