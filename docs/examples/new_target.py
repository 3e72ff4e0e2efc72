"""A new kind of target: a webhook that reports its failures inside a 200."""

import json
from random import Random

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.assembly import EXTENSIONS, OBSERVERS
from agentcron.core.delivery.interfaces import Result
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.settings import DEFAULTS
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import keyed, run_log
from agentcron.core.policy import Policy
from agentcron.core.ports.transport import Reply
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.engine import Engine
from agentcron.core.targets.webhook import Webhook
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker


class ChatBot(Webhook):
    def interpret(self, tx, job, reply):
        if reply.status == 200 and b'"ok": false' in reply.body:
            return Result("retryable")
        return super().interpret(tx, job, reply)


# In the product, this is one more entry in core/assembly.py.
extensions = EXTENSIONS._replace(targets={**EXTENSIONS.targets, "chat": ChatBot()})

clock, cipher = ManualClock(), AesGcmCipher(["a key for this example, and for nothing else"])
engine = Engine(MemoryStore(), clock, cipher, Policy(), "", Random(), OBSERVERS, extensions)
spec = Spec(schedule=Once(clock.now_ms() + 1000), settings=DEFAULTS)
engine.transact(
    lambda tx: keyed.ensure_job(
        tx,
        "hello",
        spec,
        Destination("chat", endpoint=new_endpoint(tx, "https://chat.example", None)),
    )
)

answers = (json.dumps({"ok": ok}).encode() for ok in (False, True))
transport = RecordingTransport(lambda request: Reply(request.id, 0, 200, body=next(answers)))
Worker(engine, Outlets(transport)).run_until(clock.now_ms() + 60_000)

tx = engine.begin(clock.now_ms())
for run in run_log.newest_first(tx, keyed.any_job(tx, "hello")):
    print(*(attempt.outcome for attempt in run.attempts))
