"""What `agentcron serve` costs with nothing to do, summed over its processes."""

import time

from tests.support.service import Service

SETTLE_SEC = 2
WINDOW_SEC = 20


def idle(directory):
    with Service("serve", f"sqlite:///{directory}/bench.db", directory) as service:
        service.wait_until_ready()
        time.sleep(SETTLE_SEC)
        processes = service.processes()
        before_sec = _cpu_sec(processes)
        time.sleep(WINDOW_SEC)
        share = (_cpu_sec(processes) - before_sec) / WINDOW_SEC
        # A page that processes share counts once for each, so this is an upper bound.
        resident_mb = sum(process.memory_info().rss for process in processes) / 1e6

    yield f"CPU over {WINDOW_SEC} s", f"{share:.1%} of a core", "at most 2%"
    yield (
        f"resident memory of {len(processes)} processes",
        f"{resident_mb:.0f} MB",
        "at most 250 MB",
    )


def _cpu_sec(processes):
    return sum(times.user + times.system for times in (one.cpu_times() for one in processes))
