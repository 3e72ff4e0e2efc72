"""The worker process."""

import gc
import logging
import os
import resource
from collections.abc import Callable
from contextlib import suppress

from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.worker.worker import Worker
from agentcron.entrypoints.alerting import alerting
from agentcron.entrypoints.container import Container

log = logging.getLogger(__name__)

_STORE_RETRY_MS = 1000
_ALLOCATIONS_PER_COLLECTION = 200_000
# Each attempt in flight holds a socket. macOS refuses a limit above the second of these.
_OPEN_FILE_LIMITS = (65_536, 10_240)


def run_worker(container: Container, keep_going: Callable[[], bool]) -> None:
    """Calls `keep_going` once a turn; when it says no, finishes the attempts in flight."""
    _raise_open_file_limit()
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
    container.transport().close()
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


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILE_LIMITS:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return
