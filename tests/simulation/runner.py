"""Runs one seed and judges it."""

import logging
from contextlib import contextmanager
from typing import NamedTuple

from tests.simulation.simulation import Simulation
from tests.simulation.workloads.agents import AgentsWorkload
from tests.simulation.workloads.jobs import JobsWorkload
from tests.simulation.workloads.setbacks import SetbacksWorkload
from tests.simulation.workloads.steering import SteeringWorkload
from tests.simulation.workloads.targets import TargetsWorkload
from tests.simulation.workloads.watching import WatchingWorkload

WORKLOADS = {
    "jobs": JobsWorkload,
    "agents": AgentsWorkload,
    "steering": SteeringWorkload,
    "watching": WatchingWorkload,
    "setbacks": SetbacksWorkload,
    "targets": TargetsWorkload,
}
_SWALLOWED_EXCEPTIONS = ("record postponed", "outcome not recorded")


class Result(NamedTuple):
    seed: int
    workload: str
    sim: Simulation
    violations: list[tuple[str, str]]
    """The name of a check, and what it found."""

    def report(self):
        options = f"--workload {self.workload} --first {self.seed} --seeds 1 --trace"
        replay = f"python -m tests.simulation {options}"
        found = [f"  {check}: {text}" for check, text in self.violations]
        return "\n".join([f"Seed {self.seed} failed. Replay it with: {replay}", *found])


def run_seed(seed, workload):
    sim = Simulation(seed, [WORKLOADS[workload]])
    with _swallowed_exceptions_to(sim.history.errors):
        sim.run()
    violations = [("nothing_raises", error) for error in sim.history.errors]
    for each in sim.workloads:
        violations += [("everything_settles", text) for text in each.unsettled()]
        violations += each.check()
    return Result(seed, workload, sim, violations)


@contextmanager
def _swallowed_exceptions_to(errors):
    class Collector(logging.Handler):
        def emit(self, record):
            if record.msg in _SWALLOWED_EXCEPTIONS:
                errors.append(f"{record.msg}: {record.fields}")

    log = logging.getLogger("agentcron.core")
    handlers, propagate, level = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [Collector()], False
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)
