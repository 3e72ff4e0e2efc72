"""Step 5 of the cycle: outcomes are written in batches, and only while their token is open."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from agentcron.core.delivery import attempts, requests
from agentcron.core.delivery.deadlines import STILL_RUNNING_LEASE_MS
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.ports.store import Change, Key, StoreUnavailable
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Snapshot, Transaction
from agentcron.core.wire.messages import CheckMessage, TriggerMessage
from agentcron.core.worker.pulse import Pulse
from agentcron.core.worker.sender import Outcome

log = logging.getLogger(__name__)


def record_outcomes(
    engine: Engine, pulse: Pulse, outcomes: Sequence[Outcome], *, alongside: Sequence[Change]
) -> list[Outcome]:
    """Record the outcomes, and return those that met a conflict, with their jobs reloaded.

    After an error it is safe to call this again: an outcome that did land is a conflict, and
    then finds its token closed.
    """
    by_job: dict[Key, list[Outcome]] = {}
    for outcome in outcomes:
        by_job.setdefault(outcome.job_record.key, []).append(outcome)
    now_ms = engine.clock.now_ms()
    changes = {
        key: change
        for key, group in by_job.items()
        if (change := _change_for(engine, pulse, group, now_ms))
    }
    results = engine.store.commit([*changes.values(), *alongside])
    conflicts = [key for key, committed in zip(changes, results, strict=False) if not committed]
    reloaded = engine.store.get(conflicts) if conflicts else {}
    for key, group in by_job.items():
        if key not in reloaded:
            for outcome in group:
                _log(outcome)
    return [
        replace(outcome, job_record=record)
        for key, record in reloaded.items()
        for outcome in by_job[key]
    ]


def renew_still_running(engine: Engine, outcomes: Iterable[Outcome]) -> None:
    """Keep their attempts open, so that no worker takes them for lost and sends them again."""
    for outcome in outcomes:
        if outcome.renew_at_ms <= (now_ms := engine.clock.now_ms()):
            engine.transact(partial(_keep_open, outcome=outcome))
            if not outcome.renew_at_ms:
                fields = {"job_id": outcome.send.action.message.job_id}
                log.warning("handler outlasts its timeout", extra={"fields": fields})
            outcome.renew_at_ms = now_ms + STILL_RUNNING_LEASE_MS // 2


def _keep_open(tx: Transaction, outcome: Outcome) -> None:
    job = tx.get(JOBS, outcome.send.action.message.job_id)
    for run in job.open_runs if job else ():
        if job and run.attempts[-1].token == outcome.send.token:
            attempts.keep_open(tx, run)
            save_job(tx, job)


def _change_for(engine: Engine, pulse: Pulse, group: list[Outcome], now_ms: int) -> Change | None:
    record = group[-1].job_record
    # Copies from different commits cannot all be current, so then the job is read afresh.
    is_one_copy = all(outcome.job_record.version == record.version for outcome in group)
    snapshot: Snapshot = {record.key: record} if is_one_copy else {}
    tx = engine.begin(now_ms, snapshot)
    try:
        job = tx.get(JOBS, record.key[1])
        if job and sum(
            requests.record(tx, job, outcome.send.token, outcome.sent_at_ms, outcome.reply, pulse)
            for outcome in group
        ):
            save_job(tx, job)
    except StoreUnavailable:
        raise
    except Exception as error:
        fields = {"job_id": record.key[1], "error": type(error).__name__}
        log.error("outcome not recorded", extra={"fields": fields})
        return None
    return tx.change()


def _log(outcome: Outcome) -> None:
    message, reply = outcome.send.action.message, outcome.reply
    is_fine = reply and (
        is_success(reply) or (reply.status == 304 and outcome.send.action.method == "GET")
    )
    level = logging.INFO if is_fine else logging.WARNING
    if reply is None or not log.isEnabledFor(level):
        return
    fields: dict[str, str | int] = {"job_id": message.job_id}
    kind = "challenge"
    if isinstance(message, TriggerMessage):
        kind = "trigger"
        fields["delivery_id"], fields["attempt"] = message.delivery_id, message.attempt
        fields["delay_ms"] = outcome.sent_at_ms - message.scheduled_at_ms
    elif isinstance(message, CheckMessage):
        kind = "check"
    fields["result"], fields["duration_ms"] = result_code(reply), reply.duration_ms
    if reply.failure == "ssrf_blocked":
        fields["advice"] = "List the receiver's network in AGENTCRON_ALLOW_NETWORKS."
    log.log(level, f"{kind} {'sent' if is_fine else 'failed'}", extra={"fields": fields})
