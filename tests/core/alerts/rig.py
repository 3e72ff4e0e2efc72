"""A world with alerts on, and as many alerting processes as a test asks for."""

from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.alerts.alerter import Alerter
from agentcron.core.alerts.outbox import raise_alert
from agentcron.core.alerts.sending import Destination
from agentcron.receiver import verify_trigger
from tests.support.stores import FlakyStore
from tests.support.world import SECOND, World, reply

URL, SECRET = "https://alerts.example/secret-path", "the secret that signs alerts"


class AlertingWorld(World):
    def __init__(self, processes=3, **policy):
        super().__init__(FlakyStore(), **{"alerts_enabled": True, **policy})
        self.alerts = []
        self.on_alert = lambda: reply()
        self.restart_alerters(processes)

    def restart_alerters(self, processes=3, **options):
        self.alerters = [self.new_alerter(**options) for _ in range(processes)]

    def new_alerter(self, *, watches_heartbeat=True, engine=None):
        return Alerter(
            engine or self.engine,
            RecordingTransport(self._receive_alert),
            Destination(URL, SECRET),
            watches_heartbeat=watches_heartbeat,
        )

    def live(self, seconds, *, worker=True):
        for _ in range(seconds):
            if worker:
                self.run(SECOND)
            else:
                self.clock.advance(SECOND)
            for alerter in self.alerters:
                while alerter.step():
                    pass

    def raise_alert(self, event="scheduler_recovered", **details):
        self.clock.advance(1)
        self.engine.transact(lambda tx: raise_alert(tx, event, "A test.", **details))

    def events(self):
        return [alert["payload"]["event"] for alert in self.alerts]

    def stored(self):
        return [row for row in self.store.dump() if row.key[0].startswith("alert")]

    def _receive_alert(self, request):
        assert request.url == URL
        now_sec = self.clock.now_ms() / 1000
        self.alerts.append(verify_trigger(request.body, request.headers, SECRET, now_sec=now_sec))
        return self.on_alert()
