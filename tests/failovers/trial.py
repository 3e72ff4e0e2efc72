"""Under steady load, a store's primary dies and a replica is promoted, round after round."""

import itertools
import time
from dataclasses import dataclass

from tests.kills.audit import Audit, audit
from tests.kills.deployment import deploy_on
from tests.kills.storm import wait_for_burst
from tests.kills.traffic import BURST_EVERY_MS, Traffic, now_ms
from tests.kills.trials import wait_for_jobs
from tests.support.replicated import ReplicatedPostgres, ReplicatedRedis
from tests.support.service import eventually

STORES = ("redis", "postgres")
RESUMES_WITHIN_MS = 10_000
JOBS_BETWEEN_ROUNDS = 60

# How the primary goes. On loopback a replica is never behind, so only the first loses a write
# that is not waited for. A machine that dies closes no connection, as in the last.
FAULTS = ("cut off, then killed", "killed", "silent")


@dataclass
class Trial:
    audit: Audit
    resumed_after_ms: list
    """For each round, from the promotion to the first trigger that the new primary committed."""

    @property
    def problems(self):
        slow = [
            f"round {number}: firing resumed after {after_ms} ms"
            for number, after_ms in enumerate(self.resumed_after_ms, 1)
            if after_ms > RESUMES_WITHIN_MS
        ]
        unlogged = [f"{job.job_id}: a trigger left on a lost write" for job in self.sent_unlogged]
        return [*self.audit.problems, *unlogged, *slow]

    @property
    def sent_unlogged(self):
        return [
            job
            for job in self.audit.histories
            if job.credentials and len(job.arrivals) > sum(run["attempts"] for run in job.runs)
        ]


def with_failovers(store, directory, rounds, *, synchronous=True):
    if store == "redis":
        servers, options = ReplicatedRedis(directory), [] if synchronous else ["replicas=0"]
    else:
        servers, options = ReplicatedPostgres(directory, synchronous=synchronous), []
    with (
        servers,
        deploy_on(servers.url(*options), directory) as deployment,
        Traffic(deployment) as traffic,
    ):
        resumed_after_ms = []
        for fault in itertools.islice(itertools.cycle(FAULTS), rounds):
            servers.wait_until_whole()
            wait_for_jobs(traffic, JOBS_BETWEEN_ROUNDS)
            resumed_after_ms.append(_fail_over(servers, traffic.receiver, fault))
        wait_for_jobs(traffic, 10)
        return Trial(audit(deployment, traffic), resumed_after_ms)


def _fail_over(servers, receiver, fault):
    old_primary = servers.primary
    wait_for_burst(receiver, hold_answers=False)
    if fault == "cut off, then killed":
        servers.cut_replication()
        time.sleep(1.5 * BURST_EVERY_MS / 1000)
    if fault != "silent":
        old_primary.kill()
    with old_primary.frozen():
        gone_at_ms = now_ms()
        servers.promote()
        promoted_at_ms = now_ms()
        servers.protect_primary()
        first = eventually(lambda: _first_due_after(gone_at_ms, receiver))
        old_primary.kill()
    servers.rejoin(old_primary)
    return round(first.at_ms - promoted_at_ms)


def _first_due_after(instant_ms, receiver):
    with receiver.triggers.mutex:
        latest_first = reversed(receiver.triggers.queue)
        recent = list(itertools.takewhile(lambda it: it.at_ms > instant_ms, latest_first))
    return next((it for it in reversed(recent) if it.at_ms - it.delay_ms > instant_ms), None)
