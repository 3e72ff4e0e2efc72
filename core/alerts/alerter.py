"""The cycle that notices incidents and sends alerts. Any number run it, with no leader."""

import logging
from collections.abc import Sequence
from functools import partial

from agentcron.core.alerts import sending
from agentcron.core.alerts.misses import review_misses
from agentcron.core.alerts.outbox import Alert
from agentcron.core.alerts.staleness import Witness, review_heartbeat
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.ports.transport import Reply, Transport
from agentcron.core.storage.engine import Engine

log = logging.getLogger(__name__)


class Alerter:
    """Notices incidents and sends their alerts.

    It waits for the alert URL's answer, so it needs a thread and a transport of its own.
    """

    def __init__(
        self,
        engine: Engine,
        transport: Transport,
        destination: sending.Destination,
        *,
        watches_heartbeat: bool,
    ) -> None:
        self._engine = engine
        self._transport = transport
        self._destination = destination
        self._witness = Witness(engine.clock) if watches_heartbeat else None
        self._unrecorded: tuple[Alert, Reply] | None = None

    def step(self) -> bool:
        """Sends one alert at most, and says whether it did. It outlives a store that fails."""
        try:
            self._record()
            if self._witness:
                self._engine.transact(partial(review_heartbeat, witness=self._witness))
            self._engine.transact(review_misses)
            if alert := self._engine.transact(sending.take_next):
                self._unrecorded = alert, self._send(alert)
                self._record()
            return alert is not None
        except StoreUnavailable:
            if self._witness:
                self._witness.forget()
            return False

    def _send(self, alert: Alert) -> Reply:
        self._transport.submit(self._destination.request(alert, self._engine.clock.now_ms()))
        replies: Sequence[Reply] = ()
        while not replies:
            replies = self._transport.collect(sending.SETTINGS.timeout_ms)
        [reply] = replies
        fields = {"alert": alert.event, "id": alert.id, "result": result_code(reply)}
        if is_success(reply):
            log.info("alert sent", extra={"fields": fields})
        elif sending.is_final(reply):
            log.error("alert rejected", extra={"fields": fields | {"text": alert.text}})
        else:
            log.warning("alert not delivered", extra={"fields": fields})
        return reply

    def _record(self) -> None:
        if self._unrecorded:
            sent, reply = self._unrecorded
            self._engine.transact(lambda tx: sending.record_reply(tx, sent, reply))
            self._unrecorded = None
