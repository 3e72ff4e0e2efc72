"""One seed's world: true time, the store, and whose turn it is.

There are no threads. A process that stalls calls `run_for` from inside a port, so that the others
carry on while its own stack waits.
"""

import heapq
from collections import Counter
from itertools import count
from math import inf
from random import Random

from agentcron.adapters.clock import START_OF_2027_MS
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.policy import Policy
from tests.simulation.actors import Client, WorkerProcess
from tests.simulation.faults import Faults
from tests.simulation.history import History, Write
from tests.simulation.receivers import Receivers

FAULTS_FOR_MS = 6 * MINUTE_MS
SETTLE_WITHIN_MS = 15 * MINUTE_MS
LAST_SETBACK_MS = MINUTE_MS
MAX_TURNS = 20_000


class Simulation:
    """Each workload is built from the simulation, and has four methods.

    `start()` sets its timers, and `race(keys)` acts in the middle of another process's call.
    `unsettled()` lists what is still owed, and `check()` lists the violations at the end.
    """

    def __init__(self, seed, workloads):
        self.random = random = Random(seed)
        self.now_ms = START_OF_2027_MS + random.randrange(DAY_MS)
        self.store = MemoryStore()
        self.policy = Policy(
            sends_per_host=random.choice((1, 1, 2)),
            max_runs_per_day=10_000,
            max_schedules=4,
            max_commands=2,
        )
        self.history = History()
        self.totals = Counter()
        self.faults = Faults(self, FAULTS_FOR_MS)
        self.receivers = Receivers(self)
        self.workers = [WorkerProcess(self, f"worker{n}") for n in range(random.randint(2, 4))]
        self.clients = [Client(self, f"client{n}") for n in range(2)]
        self.processes = [*self.workers, *self.clients]
        self.workloads = [workload(self) for workload in workloads]
        self._timers = []
        self._timer_order = count()
        self._stored_wake_ms = inf
        self._turns = 0

    @property
    def wall_ms(self):
        """What every clock says once the faults have stopped."""
        return self.now_ms + self.workers[0].clock.offset_ms

    def run(self):
        self.faults.schedule()
        for workload in self.workloads:
            workload.start()
        self.run_for(self.faults.end_ms - self.now_ms)
        self._settle()

    def after(self, delay_ms, action):
        heapq.heappush(self._timers, (self.now_ms + delay_ms, next(self._timer_order), action))

    def run_for(self, duration_ms):
        end_ms = self.now_ms + duration_ms
        while self._turns < MAX_TURNS:
            at_ms, worker = self._timers[0][0] if self._timers else inf, None
            for each in self.workers:
                if not each.is_running and (ms := each.next_turn_ms(self._stored_wake_ms)) < at_ms:
                    at_ms, worker = ms, each
            if max(at_ms, self.now_ms) > end_ms:
                break
            self.now_ms = max(self.now_ms, at_ms)
            if worker:
                self._turns += 1
                worker.turn()
            else:
                heapq.heappop(self._timers)[2]()
        self.now_ms = max(self.now_ms, end_ms)

    def perform(self, call, use_case):
        """The use case's result, or None unless a client was free and got an acknowledgement."""

        def timed(tx):
            call.now_ms = tx.now_ms
            return use_case(tx)

        return self.operate(call, lambda engine: engine.transact(timed))

    def operate(self, call, procedure):
        """Like `perform`, for what takes an engine and commits more than once."""
        free = [client for client in self.clients if not client.is_running]
        return self.random.choice(free).operate(call, procedure) if free else None

    def commit(self, changes, process, latest_clock_ms, call):
        results = self.store.commit(changes)
        for change, applied in zip(changes, results, strict=True):
            if all(record.key[0] == "heartbeat" for record in change.put) and not change.delete:
                continue
            if applied:
                self.history.add(self.now_ms, Write(process, latest_clock_ms, call, change))
                self.wakes_changed()
            else:
                self.totals["conflicts"] += 1
        return results

    def wakes_changed(self):
        upcoming = self.store.upcoming(limit=1)
        self._stored_wake_ms = upcoming[0].wake_at_ms if upcoming else inf

    def _settle(self):
        """Bring the clocks together, and run until nothing is owed or the time is up."""
        latest_ms = max(process.clock.latest_ms for process in self.processes)
        offset_ms = max(0, latest_ms - LAST_SETBACK_MS - self.now_ms)
        for process in self.processes:
            process.clock.offset_ms = offset_ms
        self.history.note(self.now_ms, f"faults are over, and all clocks are {offset_ms} ms ahead")
        deadline_ms = self.now_ms + SETTLE_WITHIN_MS
        while self.now_ms < deadline_ms and (
            self._timers or any(workload.unsettled() for workload in self.workloads)
        ):
            self.run_for(7001)
        if self._turns == MAX_TURNS:
            self.history.errors.append(f"the workers were still spinning after {MAX_TURNS} turns")
