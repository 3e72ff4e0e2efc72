"""The worker process."""

import gc
import logging
import os
from collections.abc import Callable

from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.worker.worker import Worker
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.processes.alerting import alerting
from agentcron.entrypoints.processes.open_files import raise_open_file_limit

log = logging.getLogger(__name__)

_STORE_RETRY_MS = 1000
_ALLOCATIONS_PER_COLLECTION = 200_000


def run_worker(container: Container, keep_going: Callable[[], bool]) -> None:
    """Work until `keep_going` says no, and then finish the attempts in flight."""
    raise_open_file_limit()
    worker = _wait_for_store(container, keep_going)
    if worker is None:
        return
    # A burst holds many plans and makes no cycles, so collecting often would only cost time.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    log.info("worker started", extra={"fields": {"pid": os.getpid()}})
    with alerting(container, watches_heartbeat=False):
        while keep_going():
            worker.step()
            worker.rest()
        worker.finish()
    container.outlets().close()
    container.store().close()
    log.info("worker stopped", extra={"fields": {"pid": os.getpid()}})


def _wait_for_store(container: Container, keep_going: Callable[[], bool]) -> Worker | None:
    reported_cause = None
    while keep_going():
        try:
            return container.worker()
        except StoreUnavailable as problem:
            if str(problem) != reported_cause:
                reported_cause = str(problem)
                log.warning("waiting for the store", extra={"fields": {"cause": reported_cause}})
            container.clock().wait(_STORE_RETRY_MS)
    return None
