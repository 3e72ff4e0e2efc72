"""The processes: workers that run the real cycle, and clients that run real use cases."""

import traceback
from contextlib import contextmanager, suppress
from math import inf
from random import Random

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.core.assembly import open_engine
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.deadlines import LOOKAHEAD_MS
from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from tests.simulation.history import Finished
from tests.simulation.ports import (
    FaultyOutlet,
    FaultyStore,
    FaultyTransport,
    HostClock,
    ProcessClock,
)

CIPHER = AesGcmCipher(["the key of the simulated deployment"])
PUBLIC_URL = "https://cron.example"
BUSY_POLL_MS = 1500


class Crash(BaseException):
    """Like SIGKILL, it gets past every `except Exception`."""


class KilledAfterOneCommit:
    """An engine whose process dies early in a command, which chance alone seldom arranges."""

    def __init__(self, engine):
        self._engine = engine

    def transact(self, use_case):
        self._engine.transact(use_case)
        raise Crash


class Process:
    """A host and the process on it, which gets a new name each time it starts."""

    def __init__(self, sim, host):
        self.sim = sim
        self.clock = HostClock(sim)
        self.name = self._host = host
        self.engine = self.call = None
        self.is_running = False
        """It is somewhere up the stack, so it cannot be given another turn."""
        self.was_disturbed = False
        self._starts = 0

    def wait(self, duration_ms):
        self.sim.run_for(duration_ms)

    def stop(self):
        self.engine = None

    def _start(self):
        self._starts += 1
        self.name = f"{self._host}.{self._starts}"
        self.store = FaultyStore(self.sim, self)
        random = Random(self.sim.random.getrandbits(64))
        self.engine = open_engine(
            self.store, ProcessClock(self), CIPHER, self.sim.policy, PUBLIC_URL, random
        )

    @contextmanager
    def _running(self):
        self.is_running = True
        try:
            yield
        except Crash:
            self.stop()
        except Exception:
            self.sim.history.errors.append(f"{self.name} died:\n{traceback.format_exc()}")
            self.stop()
        finally:
            self.is_running = False


class Client(Process):
    """An API process, or an operator's command."""

    def operate(self, call, procedure):
        self.sim.history.calls.append(call)
        self.call = None
        with self._running(), suppress(Refusal, StoreUnavailable):
            if not self.engine:
                self._start()
            self.call = call
            result = procedure(self.engine)
            call.acknowledged = True
            self.sim.totals[f"acknowledged_{call.kind}"] += 1
            return result
        return None


class WorkerProcess(Process):
    """Runs `step` and `rest` as the entry point does, but sleeps through polls that find nothing.

    Polling ten times a second would take nearly all of a seed's time.
    """

    def __init__(self, sim, host):
        super().__init__(sim, host)
        self._worker = None
        self._is_resting = False
        self._not_before_ms = sim.now_ms
        self.polls_until_ms = 0
        """Until then it skips no poll, for a change that only its clock shows."""

    def next_turn_ms(self, stored_wake_ms):
        if not self._worker or self._not_before_ms < self.polls_until_ms:
            return self._not_before_ms
        wall_ms = min(self._next_plan_ms, stored_wake_ms - self._lookahead_ms)
        return max(self._not_before_ms, min(self._by_ms, wall_ms - self.clock.offset_ms))

    def turn(self):
        with self._running():
            if self._worker:
                self._worker._pulse.expect_rest(self.sim.now_ms - self._rested_until_ms)
            elif not self._try_to_start():
                return
            self.sim.faults.strike(self, "before step")
            self._worker.step()
            self._rest()

    def finish(self):
        if self._worker:
            with self._running():
                self.was_disturbed = False
                self._worker.finish()
                if not self.was_disturbed:
                    self.sim.history.add(self.sim.now_ms, Finished(self.name))
                self.stop()

    def stop(self, down_ms=None):
        super().stop()
        self._worker = None
        down_ms = down_ms or self.sim.random.choice((100, 1000, 10_000, 40_000))
        self._not_before_ms = self.sim.now_ms + down_ms

    def wait(self, duration_ms):
        if self._is_resting:
            self._rested_until_ms = self.sim.now_ms + duration_ms
        else:
            super().wait(duration_ms)

    def _try_to_start(self):
        try:
            self._start()
        except StoreUnavailable:
            self._not_before_ms = self.sim.now_ms + BUSY_POLL_MS
            return False
        kinds = ("request", "command", "notify")
        self._ports = [
            FaultyTransport(self.sim, self),
            *(FaultyOutlet(self.sim, self, kind) for kind in kinds),
        ]
        webhooks, trusted, commands, notifier = self._ports
        outlets = Outlets(webhooks, trusted=trusted, commands=commands, notifier=notifier)
        self._worker = Worker(self.engine, outlets)
        return True

    def _rest(self):
        """Note how long the worker means to wait, and what must wake it after that."""
        sim, worker = self.sim, self._worker
        self._is_resting, self._rested_until_ms = True, sim.now_ms
        try:
            worker.rest()
        finally:
            self._is_resting = False
        self._next_plan_ms = worker._dispatcher.agenda.next_at_ms or inf
        self._lookahead_ms = LOOKAHEAD_MS - int(sim.random.random() * 100)
        self._not_before_ms = max(self._rested_until_ms, sim.now_ms + 1)
        self._by_ms = min(port.next_reply_ms or inf for port in self._ports)
        if self.store.is_failing:
            self._not_before_ms = self._by_ms = sim.now_ms + sim.random.randint(500, 2500)
        elif self._rested_until_ms == sim.now_ms or worker._dispatcher.can_dispatch:
            self._by_ms = sim.now_ms
        elif worker._sender.outcomes or worker._sender.load or worker._rewinder.setback:
            self._by_ms = min(self._by_ms, sim.now_ms + BUSY_POLL_MS)
