"""The whole service: the API and a worker, under a supervisor."""

import socket
from collections.abc import Callable

from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.processes.supervisor import Supervisor


def run_service(
    container: Container,
    listener: socket.socket,
    *,
    each_turn: Callable[[], None] = lambda: None,
    on_stop: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGTERM or Ctrl-C.

    Open the engine first, so that no supervisor takes an upgrade of the store for a stall.
    """

    def run_api_child(keep_going: Callable[[], bool]) -> None:
        from agentcron.entrypoints.processes.server import run_api

        run_api(container, listener, keep_going)

    def run_worker_child(keep_going: Callable[[], bool]) -> None:
        from agentcron.entrypoints.processes.worker import run_worker

        listener.close()
        run_worker(container, keep_going)

    container.store().close()  # Each child opens its own connections.
    supervisor = Supervisor({"api": run_api_child, "worker": run_worker_child})
    try:
        # Held here, the socket queues connections while the API restarts. It is closed before
        # the wait for the worker, so that a successor can take the port.
        with listener:
            supervisor.run(each_turn)
            on_stop()
    finally:
        supervisor.stop()
