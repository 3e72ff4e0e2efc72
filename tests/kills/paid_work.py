"""Jobs that run a command and hand its answer to a request, while workers are killed."""

import random
import sys
import time
from collections import Counter
from dataclasses import dataclass

from agentcron import Scheduler
from tests.entrypoints.targets.rig import Server
from tests.support.service import SECRET_KEY, eventually

JOBS_PER_VOLLEY = 2

# It holds a lock for as long as it lives, and notes if another copy of its run still has it.
_AGENT = """
import fcntl, os, sys, time
delivery_id = os.environ["AGENTCRON_DELIVERY_ID"]
log = open(delivery_id, "a", buffering=1)
try:
    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    print("began", file=log)
except BlockingIOError:
    print("overlapped", file=log)
time.sleep(0.5)
print(delivery_id, end="")
"""


@dataclass
class PaidAudit:
    jobs: int
    lost_attempts: int
    problems: list


def with_paid_work(deployment, volleys, folder):
    """Each volley kills every worker."""
    scheduler = Scheduler(deployment.store_url, secret_key=SECRET_KEY)
    keys = [f"paid{n}" for n in range(JOBS_PER_VOLLEY * volleys)]
    with Server() as phone:
        scheduler.ensure_target("agent", command=[sys.executable, "-c", _AGENT], cwd=str(folder))
        scheduler.ensure_target("phone", url=phone.url)
        for first in range(0, len(keys), JOBS_PER_VOLLEY):
            for key in keys[first : first + JOBS_PER_VOLLEY]:
                scheduler.ensure_job(key, {"delay_sec": 1}, target="agent", then="phone")
            eventually(lambda first=first: len(list(folder.iterdir())) > first)
            # The first dies in the middle of the work. Others may die around its end.
            time.sleep(random.uniform(0, 0.7) if first else 0)
            for worker in list(deployment.workers):
                deployment.kill_worker(worker)
            deployment.restore()
        runs = [eventually(lambda key=key: _settled_run(scheduler, key)) for key in keys]
    heard = Counter(request.text for request in phone.got)
    problems = [text for run in runs for text in _breaches(run, heard, folder)]
    return PaidAudit(len(runs), sum(map(_lost, runs)), [*problems, *deployment.surprises()])


def _settled_run(scheduler, key):
    run = next(iter(scheduler.runs(key)), None)
    parts = [run, *run.get("handed_on", ())] if run else []
    return run if run and all(part["status"] != "pending" for part in parts) else None


def _lost(run):
    return sum(attempt["outcome"] == "lost" for attempt in run["deliveries"])


def _breaches(run, heard, folder):
    delivery_id = run["delivery_id"]
    starts = (folder / delivery_id).read_text().split()
    checks = {
        "its answer was not kept": run.get("result", {}).get("text") != delivery_id,
        "its answer was not handed on": not heard[delivery_id],
        "it ran beside an older copy of itself": "overlapped" in starts,
        "it ran again, though no attempt was lost": len(starts) > 1 + _lost(run),
    }
    return [f"{delivery_id}: {breach}" for breach, found in checks.items() if found]
