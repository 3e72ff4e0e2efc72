"""SIGKILLs, each sent while a burst of triggers is arriving."""

import itertools
import random
import time
from collections import Counter

from tests.kills.deployment import WORKERS
from tests.kills.traffic import burst_after, now_ms
from tests.support.receiver import PATIENCE_SEC

# What dies together. Every worker comes first, so that the shortest storm loses an attempt.
VOLLEYS = (
    ["worker"] * WORKERS,
    ["server"],
    ["worker", "worker", "api"],
    [*["worker"] * WORKERS, "server", "api"],
    ["worker"] * (WORKERS - 1),
)
FIRST_ARRIVAL_WITHIN_MS = 250
AIM_SPREAD_SEC = 0.02


def storm(deployment, receiver, kills):
    """Returns how many of each kind it killed. Each is restarted before the next volley."""
    killed = Counter()
    # With answers held, attempts die in flight. Without, they die at any step up to the record.
    for volley, hold_answers in zip(itertools.cycle(VOLLEYS), itertools.cycle([True, False])):
        if killed.total() == kills:
            break
        victims = [victim for victim in volley if victim != "server" or deployment.server]
        if victims := victims[: kills - killed.total()]:
            wait_for_burst(receiver, hold_answers)
            time.sleep(random.uniform(0, AIM_SPREAD_SEC))
            for victim in victims:
                _kill(deployment, victim)
            receiver.may_answer.set()
            killed.update(victims)
            deployment.restore()
    return killed


def _kill(deployment, victim):
    if victim == "worker":
        deployment.kill_worker(random.choice(deployment.workers))
    elif victim == "api":
        deployment.kill_api()
    else:
        deployment.kill_server()


def wait_for_burst(receiver, hold_answers):
    """Returns as soon as a trigger follows a burst's instant."""
    deadline = time.monotonic() + PATIENCE_SEC
    while time.monotonic() < deadline:
        burst_ms = burst_after(now_ms())
        time.sleep(max(0, burst_ms - now_ms()) / 1000)
        if hold_answers:
            receiver.may_answer.clear()
        arrived_before = receiver.triggers.qsize()
        while now_ms() < burst_ms + FIRST_ARRIVAL_WITHIN_MS:
            if receiver.triggers.qsize() > arrived_before:
                return
            time.sleep(0.001)
        receiver.may_answer.set()
    raise AssertionError(f"no burst arrived for {PATIENCE_SEC} s")
