from collections.abc import Callable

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
    from agentcron.entrypoints.processes.supervisor import Supervisor

    def run_api_child(keep_going: Callable[[], bool]) -> None:
        from agentcron.entrypoints.processes.server import run_api

        run_api(container, listener, keep_going)

    def run_worker_child(keep_going: Callable[[], bool]) -> None:
        from agentcron.entrypoints.processes.worker import run_worker

        listener.close()
        run_worker(container, keep_going)

    with startup.starting(log_format, is_service=True) as container:
        # An upgrade of the store runs here, before there is a supervisor to take it for a stall.
        listener = startup.open_api(container, bind)
    container.store().close()  # Each child opens its own connections.

    supervisor = Supervisor({"api": run_api_child, "worker": run_worker_child})
    try:
        # Held here, the socket queues connections while the API restarts. It is closed before
        # the wait for the worker, so that a successor can take the port.
        with listener:
            supervisor.run()
    finally:
        supervisor.stop()
