"""The thread that sends alerts, beside the API's request handlers or the worker's loop."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from agentcron.core.alerts.alerter import Alerter
from agentcron.core.alerts.sending import Destination
from agentcron.entrypoints.config.container import Container

log = logging.getLogger(__name__)

_LOOK_EVERY_SEC = 1.0
_BETWEEN_ALERTS_SEC = 0.05  # A flood must leave the processor and the store to the real work.
_REST_AFTER_FAULT_SEC = 30.0


@contextmanager
def alerting(container: Container, *, watches_heartbeat: bool) -> Iterator[None]:
    """Send alerts from a thread while the block runs.

    Enter it after the last fork. Leaving it waits for an alert in flight.
    """
    settings = container.settings()
    if not (settings.alert_url and settings.alert_secret):
        yield
        return
    destination = Destination(settings.alert_url, settings.alert_secret)
    stopping = threading.Event()
    with closing(container.alert_transport()) as transport:
        alerter = Alerter(
            container.engine(), transport, destination, watches_heartbeat=watches_heartbeat
        )
        thread = threading.Thread(target=_run, args=[alerter, stopping], name="agentcron-alerts")
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


def _run(alerter: Alerter, stopping: threading.Event) -> None:
    rest_sec = 0.0
    while not stopping.wait(rest_sec):
        try:
            rest_sec = _BETWEEN_ALERTS_SEC if alerter.step() else _LOOK_EVERY_SEC
        except Exception:  # Nothing restarts this thread.
            log.exception("alerting failed")
            rest_sec = _REST_AFTER_FAULT_SEC
