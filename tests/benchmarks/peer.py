"""APScheduler meets the instant, in a process of its own."""

import json
import subprocess
import sys

from tests.benchmarks.load import Delays
from tests.benchmarks.ours import wait_for
from tests.support.service import CHECKOUT


def run_peer(bench, load, receiver):
    directory = bench.new_directory()
    (directory / "load.json").write_text(json.dumps(load))
    command = [sys.executable, "-m", "tests.benchmarks.peer_process", directory, bench.ca_bundle]
    tail = receiver.tail()
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE) as process:
        try:
            clock_offset_ms = int(process.stdout.readline())
            wait_for(tail.count, len(load))
        finally:
            process.kill()
    return Delays.of(load, tail.arrivals(), clock_offset_ms)
