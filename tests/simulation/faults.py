"""What goes wrong, and when. Each seed turns on its own subset, so rare mixes get their turn."""

from functools import partial

from tests.simulation.actors import Crash

AT_A_CALL = ("crash", "stall", "clock_jumps_forward", "clock_jumps_back")
AT_A_COMMIT = ("commit_fails", "commit_succeeds_but_errs", "commit_lands_late")
AT_ANY_TIME = ("outage", "downtime", "finish", "clock_jumps_forward", "clock_jumps_back")
KINDS = tuple(dict.fromkeys((*AT_A_CALL, *AT_A_COMMIT, *AT_ANY_TIME, "skew")))

# Either side of each of the worker's time budgets.
STALLS_MS = (300, 2200, 3500, 6000, 10_000, 20_000, 45_000, 130_000)
JUMPS_MS = (50, 1500, 4000, 20_000, 70_000, 200_000, 3_000_000)
MAX_OFFSET_MS = 28 * 60_000
"""So no clock goes back by an hour, after which an occurrence may rightly come round again."""

CALM_SEEDS = 0.08
RACE_RATE = 0.06
LATENCY_RATE = 0.1
ROUTINE_CALL_WEIGHT = 0.08
"""Most calls are polls and heartbeats. Faults favour those that carry work."""


class Faults:
    def __init__(self, sim, duration_ms):
        self._sim, self._random = sim, sim.random
        random = sim.random
        is_calm = random.random() < CALM_SEEDS
        self.kinds = [kind for kind in KINDS if not is_calm and random.random() < 0.6]
        self._at_a_call = [kind for kind in AT_A_CALL if kind in self.kinds]
        self._at_a_commit = [kind for kind in AT_A_COMMIT if kind in self.kinds]
        self._rate = random.choice((0.015, 0.04, 0.1))
        self._start_ms, self.end_ms = sim.now_ms, sim.now_ms + duration_ms
        self._outage_until_ms = self._shared_offset_ms = 0

    @property
    def are_on(self):
        return self._sim.now_ms < self.end_ms

    @property
    def is_outage(self):
        return self._sim.now_ms < self._outage_until_ms

    def schedule(self):
        sim, random = self._sim, self._random
        if "skew" in self.kinds:
            for process in sim.processes:
                self._count("skew", process)
                process.clock.offset_ms = random.choice((-1, 1)) * random.choice(JUMPS_MS[:5])
        for kind in AT_ANY_TIME:
            for _ in range(random.randint(1, 2) if kind in self.kinds else 0):
                delay_ms = random.randrange(self.end_ms - self._start_ms)
                sim.after(delay_ms, partial(self._inject, kind, random.choice(sim.workers)))

    def strike(self, process, point, keys=(), urgent=False):
        """`process` is at `point`, with the records `keys`. Anything may happen meanwhile."""
        sim, random = self._sim, self._random
        if sim.now_ms >= self.end_ms:
            return
        weight = 1 if keys or urgent else ROUTINE_CALL_WEIGHT
        chance = random.random() / weight
        if chance < RACE_RATE:
            for workload in sim.workloads:
                workload.race(keys)
        elif chance < RACE_RATE + LATENCY_RATE:
            sim.run_for(random.randint(1, 30))
        elif chance < RACE_RATE + LATENCY_RATE + self._rate and self._at_a_call:
            self._inject(random.choice(self._at_a_call), process, point)
        elif urgent and chance > 1 - self._rate and "finish" in self.kinds:
            sim.after(1, partial(self._inject, "finish", process))

    def commit_fault(self, process, keys):
        rate = 2 * self._rate * (1 if keys else ROUTINE_CALL_WEIGHT)
        if not (self._at_a_commit and self.are_on and self._random.random() < rate):
            return None
        kind = self._random.choice(self._at_a_commit)
        self._count(kind, process)
        return kind

    def move_all_clocks(self, by_ms):
        """By any amount. The latest time that each has shown moves with it."""
        self._sim.history.note(self._sim.now_ms, f"FAULT all clocks move by {by_ms} ms")
        self._shared_offset_ms += by_ms
        for process in self._sim.processes:
            process.clock.offset_ms += by_ms
            process.clock.latest_ms += by_ms
        for worker in self._sim.workers:
            worker.polls_until_ms = self._sim.now_ms + 2500

    def _inject(self, kind, process, point=""):
        sim, random = self._sim, self._random
        if kind == "finish" and (process.is_running or not process.engine):
            return
        self._count(kind, process, point)
        match kind:
            case "crash":
                raise Crash
            case "stall":
                sim.run_for(random.choice(STALLS_MS))
            case "clock_jumps_forward":
                self._jump(process, random.choice(JUMPS_MS))
            case "clock_jumps_back":
                self._jump(process, -random.choice(JUMPS_MS))
            case "outage":
                self._outage_until_ms = min(sim.now_ms + random.choice(STALLS_MS), self.end_ms)
            case "downtime":
                down_ms = random.randint(50_000, 200_000)
                for worker in sim.workers:
                    if not worker.is_running:
                        worker.stop(down_ms)
            case "finish":
                process.finish()

    def _jump(self, process, by_ms):
        """On one host, or on all of them, as when they share a machine."""
        moved = self._sim.processes if self._random.random() < 0.5 else [process]
        self._sim.history.note(self._sim.now_ms, f"by {by_ms} ms, on {len(moved)} hosts")
        for each in moved:
            offset_ms = each.clock.offset_ms - self._shared_offset_ms + by_ms
            offset_ms = max(-MAX_OFFSET_MS, min(offset_ms, MAX_OFFSET_MS))
            each.clock.offset_ms = self._shared_offset_ms + offset_ms

    def _count(self, kind, process, point=""):
        process.was_disturbed = True
        self._sim.totals[f"fault_{kind}"] += 1
        self._sim.history.note(self._sim.now_ms, f"FAULT {kind} {process.name} {point}")
