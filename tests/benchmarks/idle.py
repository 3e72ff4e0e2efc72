"""What `agentcron serve` costs with nothing to do, summed over its processes."""

import time

import psutil

from tests.support.service import Service

SETTLE_SEC = 2
WINDOW_SEC = 20


def idle(bench):
    with Service("serve", bench.sqlite_with(()), bench.directory) as service:
        service.wait_until_ready()
        time.sleep(SETTLE_SEC)
        processes = service.processes()
        before_sec = _cpu_sec(processes)
        time.sleep(WINDOW_SEC)
        share = (_cpu_sec(processes) - before_sec) / WINDOW_SEC
        memory = [process.memory_full_info() for process in processes]

    yield f"CPU over {WINDOW_SEC} s", f"{share:.1%} of a core", "at most 2%", share <= 0.02
    # Forked processes share most of their pages. Only Linux can count each page once.
    if psutil.LINUX:
        pss_mb = sum(one.pss for one in memory) / 1e6
        yield "memory (PSS)", f"{pss_mb:.0f} MB", "at most 250 MB", pss_mb <= 250
    resident_mb = sum(one.rss for one in memory) / 1e6
    yield f"RSS of {len(memory)} processes, shared pages repeated", f"{resident_mb:.0f} MB", ""


def _cpu_sec(processes):
    return sum(times.user + times.system for times in (one.cpu_times() for one in processes))
