"""One process's clock, store and outlets. Faults strike before and after each call."""

import json

from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.ports.transport import Reply
from tests.simulation import paid_agents
from tests.simulation.history import Fetched, Sent, Woke


class HostClock:
    """True time plus an offset, which skews and jumps."""

    def __init__(self, sim):
        self._sim = sim
        self.offset_ms = 0
        self.latest_ms = 0

    def now_ms(self):
        now_ms = self._sim.now_ms + self.offset_ms
        if now_ms > self.latest_ms:
            self.latest_ms = now_ms
        return now_ms

    def monotonic_ms(self):
        return self._sim.now_ms


class ProcessClock:
    def __init__(self, process):
        self.now_ms, self.monotonic_ms = process.clock.now_ms, process.clock.monotonic_ms
        self.wait = process.wait


class FaultyStore:
    def __init__(self, sim, process):
        self._sim, self._process = sim, process
        self.is_failing = False

    def __getattr__(self, name):
        method = getattr(self._sim.store, name)

        def call(*args, **kwargs):
            self._before(name)
            result = method(*args, **kwargs)
            keys = [record.key for record in result] if name == "claim" else ()
            if keys:
                self._sim.wakes_changed()
            self._sim.faults.strike(self._process, f"after {name}", keys)
            return result

        setattr(self, name, call)
        return call

    def commit(self, changes):
        sim, process = self._sim, self._process
        records = (record for change in changes for record in change.put)
        keys = [record.key for record in records if record.lane or record.wake_at_ms]
        self._before("commit", keys)
        writer = process.name, process.clock.latest_ms, process.call
        fault = sim.faults.commit_fault(process, keys)
        if fault == "commit_lands_late":
            sim.after(sim.random.randint(1, 12_000), lambda: sim.commit(changes, *writer))
        elif fault != "commit_fails":
            results = sim.commit(changes, *writer)
        sim.faults.strike(process, "after commit", keys)
        if fault:
            self._fail(fault)
        return results

    def _before(self, name, keys=()):
        self._sim.faults.strike(self._process, f"before {name}", keys)
        if self._sim.faults.is_outage:
            self._fail("outage")
        self.is_failing = False

    def _fail(self, reason):
        self.is_failing = self._process.was_disturbed = True
        raise StoreUnavailable(reason)


class FaultyTransport:
    def __init__(self, sim, process):
        self._sim, self._process = sim, process
        self._replies = []

    @property
    def next_reply_ms(self):
        return min((at_ms for at_ms, _ in self._replies), default=None)

    def prepare(self, url, connections):
        pass

    def submit(self, request):
        sim, process = self._sim, self._process
        clock_ms = process.clock.now_ms()
        sim.faults.strike(process, "before send", urgent=True)
        reply, sent = self._perform(request, clock_ms)
        sim.history.add(sim.now_ms, sent)
        self._replies.append((sim.now_ms + reply.duration_ms, reply))
        sim.faults.strike(process, "after send", urgent=True)

    def collect(self, wait_ms=0):
        if wait_ms:
            self._process.wait(min(wait_ms, max(0, self.next_reply_ms - self._sim.now_ms)))
        else:
            self._sim.faults.strike(self._process, "before collect")
        now_ms = self._sim.now_ms
        ready = [reply for at_ms, reply in self._replies if at_ms <= now_ms]
        self._replies = [(at_ms, reply) for at_ms, reply in self._replies if at_ms > now_ms]
        return ready

    def _perform(self, request, clock_ms):
        name, reply = self._process.name, self._sim.receivers.answer(request)
        if request.method == "GET":
            return reply, Fetched(name, request.id, reply.status)
        return reply, Sent(name, clock_ms, request.id, json.loads(request.body), reply)


class FaultyOutlet(FaultyTransport):
    """The port of one kind of declared target: `command`, `request` or `notify`."""

    def __init__(self, sim, process, kind):
        super().__init__(sim, process)
        self._kind = kind

    def stop(self, token):
        now_ms, stopped = self._sim.now_ms, Reply(token, 0, failure="interrupted")
        self._replies = [
            (now_ms, stopped) if reply.request_id == token and at_ms > now_ms else (at_ms, reply)
            for at_ms, reply in self._replies
        ]

    def _perform(self, it, _clock_ms):
        if self._kind == "notify":
            delivery_id, prompt = None, it.text
        elif self._kind == "command":
            delivery_id, prompt = it.delivery_id, it.stdin.decode()
        else:
            delivery_id, prompt = it.headers["Idempotency-Key"], it.body.decode()
        reply = paid_agents.answer(self._sim, self._kind, it)
        beside = sum(at_ms > self._sim.now_ms for at_ms, _ in self._replies)
        return reply, Woke(
            self._process.name, it.id, self._kind, delivery_id, prompt, reply, beside
        )
