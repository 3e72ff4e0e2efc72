"""Keeping a trigger's lease while its command runs, and telling why it has ended."""

import threading
import time
from typing import Literal

from agentcron.client import ApiError, Client, InvalidState, NoAnswer, NotFound
from agentcron.core.ports.transport import Reply
from agentcron.entrypoints.cli.pull.process import RunningCommand
from agentcron.entrypoints.shapes.views.work import LeasedTrigger

RENEWALS_PER_LEASE = 3
_LOOK_EVERY_MS = 100
_HEAD_START_SEC = 0.5
"""The service starts counting before its answer arrives, so it may see the timeout first."""


class Lease:
    """The lease on one trigger.

    Build it as soon as the trigger is taken: the completion timeout runs from then.
    """

    def __init__(self, client: Client, leased: LeasedTrigger, lease_sec: int) -> None:
        self._client = client
        self._complete_url = leased["complete_url"]
        self._lease_sec = lease_sec
        self._timeout_at_sec = time.monotonic() + leased["completion_timeout_sec"]
        self._is_over = threading.Event()

    def hold(self, command: RunningCommand) -> Reply | Literal["timed_out", "lost"]:
        """Renew the lease while the command runs. Returns how it ended, or why it must stop."""
        # On a thread, so that a service that is slow to answer cannot delay the timeout.
        threading.Thread(target=self._renew, daemon=True).start()
        try:
            while (reply := command.wait(_LOOK_EVERY_MS)) is None:
                left_sec = self._timeout_at_sec - time.monotonic()
                if left_sec <= 0 or self._is_over.is_set():
                    return "timed_out" if left_sec < _HEAD_START_SEC else "lost"
            return reply
        finally:
            self._is_over.set()

    def _renew(self) -> None:
        """Renew the lease. Only the service can say that it is lost."""
        pause_sec = interval_sec = self._lease_sec / RENEWALS_PER_LEASE
        while not self._is_over.wait(pause_sec):
            try:
                self._client.renew(self._complete_url, lease_sec=self._lease_sec)
                pause_sec = interval_sec
            except (InvalidState, NotFound):
                self._is_over.set()
            except (NoAnswer, ApiError):
                pause_sec = min(interval_sec, 1)
