"""Runs the real core under injected faults, and checks the promise for each seed."""

import argparse
import sys
import time
from collections import Counter
from itertools import product

from tests.simulation.runner import WORKLOADS, run_seed


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--workload", choices=WORKLOADS, help="by default, each in turn")
    parser.add_argument("--trace", action="store_true", help="print each write, send and fault")
    options = parser.parse_args(arguments)
    if options.seeds < 1:
        parser.error("--seeds must be 1 or more")

    totals, failures, started = Counter(), 0, time.perf_counter()
    seeds = range(options.first, options.first + options.seeds)
    for seed, workload in product(seeds, [options.workload] if options.workload else WORKLOADS):
        try:
            result = run_seed(seed, workload)
        except Exception as error:
            error.add_note(f"In seed {seed} of {workload}.")
            raise
        totals.update(result.sim.totals)
        if options.trace:
            print(*result.sim.history.lines(), sep="\n")
        if result.violations:
            failures += 1
            print(result.report(), flush=True)
    for name, total in sorted(totals.items()):
        print(f"{total:>12,}  {name}")
    print(f"{options.seeds:,} seeds, {failures:,} failed, {time.perf_counter() - started:.1f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
