"""Renews the leases of sends that last, so that no worker takes them for lost.

This is also how a worker learns that a run has been stopped: its token is closed.
"""

import logging

from agentcron.core.delivery import attempts, requests
from agentcron.core.delivery.deadlines import RENEW_EVERY_MS
from agentcron.core.delivery.interfaces import Launch
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Snapshot, Transaction
from agentcron.core.worker.outcomes import Outcome
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.sender import Sender

_RENEW_EARLY_MS = 1000
"""Leases that are nearly due go along with one that is, so that they share a commit."""

log = logging.getLogger(__name__)


def renew_leases(engine: Engine, sender: Sender) -> None:
    """Renew those that are due, in one commit. One that meets a conflict is still due next turn.

    A send whose lease has passed to another worker is interrupted.
    """
    now_ms = engine.clock.now_ms()
    # A time far ahead dates from before the clock was set back.
    waits_ms = {
        token: wait_ms if (wait_ms := it.renew_at_ms - now_ms) <= RENEW_EVERY_MS else 0
        for token, it in sender.leased.items()
    }
    if min(waits_ms.values(), default=1) > 0:
        return
    by_job: dict[str, list[Outcome]] = {}
    for token, wait_ms in waits_ms.items():
        if wait_ms <= _RENEW_EARLY_MS:
            by_job.setdefault(sender.leased[token].send.job_id, []).append(sender.leased[token])
    snapshot: Snapshot = {}
    engine.begin(now_ms, snapshot).prefetch(map(JOBS.key, by_job))
    changes = []
    for job_id, outcomes in by_job.items():
        tx = engine.begin(now_ms, snapshot)
        if (held := _renew(tx, sender, job_id, outcomes)) and (change := tx.change()):
            changes.append((change, held))
    applied = engine.store.commit([change for change, _ in changes]) if changes else []
    for (_, held), was_applied in zip(changes, applied, strict=True):
        for outcome in held if was_applied else ():
            outcome.renew_at_ms = now_ms + RENEW_EVERY_MS


def end_unwanted_commands(engine: Engine, outlets: Outlets) -> None:
    """End the commands whose token is closed, among those too short to have a lease."""
    tx = engine.begin(engine.clock.now_ms())
    sends = list(outlets.short_commands.values())
    tx.prefetch(JOBS.key(send.job_id) for send in sends)
    for send in sends:
        job = tx.get(JOBS, send.job_id)
        if job is None or requests.find_by_token(tx, job, send.token) is None:
            del outlets.short_commands[send.token]
            outlets.interrupt(send)


def _renew(tx: Transaction, sender: Sender, job_id: str, outcomes: list[Outcome]) -> list[Outcome]:
    """Renew one job's leases in `tx`, and return the sends that still hold theirs."""
    job, held = tx.get(JOBS, job_id), []
    for outcome in outcomes:
        token = outcome.send.token
        if job and job.status == "deleted" and isinstance(outcome.send.action, Launch):
            sender.interrupt(outcome)  # It could cost money for hours, and nothing would keep it.
        elif job and requests.renew(tx, job, token):
            held.append(outcome)
            if token in sender.still_running and attempts.note_overrun(job, token):
                log.warning("handler outlasts its timeout", extra={"fields": {"job_id": job_id}})
        else:
            log.warning("lease lost", extra={"fields": {"job_id": job_id}})
            sender.interrupt(outcome)
    if job and held:
        save_job(tx, job)
    return held
