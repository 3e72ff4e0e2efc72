"""Step 5 of the cycle: outcomes are written in batches, and only while their token is open."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from agentcron.core.delivery import requests
from agentcron.core.delivery.interfaces import Call, Launch, Notice
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.ports.store import Change, Key, StoreUnavailable
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Snapshot
from agentcron.core.wire.messages import (
    ChallengeMessage,
    PlainMessage,
    TriggerMessage,
)
from agentcron.core.worker.outcomes import Outcome
from agentcron.core.worker.pulse import Pulse

_NAMES_IN_THE_LOG = {
    TriggerMessage: "trigger",
    ChallengeMessage: "challenge",
    PlainMessage: "request",
    Launch: "command",
    Notice: "notification",
}

log = logging.getLogger(__name__)


def record_outcomes(engine: Engine, pulse: Pulse, outcomes: Sequence[Outcome]) -> list[Outcome]:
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
    results = engine.store.commit(list(changes.values()))
    conflicts = [key for key, committed in zip(changes, results, strict=True) if not committed]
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
    action, reply = outcome.send.action, outcome.reply
    if reply is None:
        return
    message = action.message if isinstance(action, Call) else action
    is_unchanged = reply.status == 304 and action.read is not None
    is_fine = is_success(reply) or is_unchanged or reply.exit_code == 0
    level = logging.INFO if is_fine else logging.WARNING
    if not log.isEnabledFor(level):
        return
    fields: dict[str, str | int] = {"job_id": outcome.send.job_id}
    if isinstance(message, TriggerMessage):
        fields["delivery_id"], fields["attempt"] = message.delivery_id, message.attempt
        fields["delay_ms"] = outcome.sent_at_ms - message.scheduled_at_ms
    fields["result"], fields["duration_ms"] = result_code(reply), reply.duration_ms
    if reply.failure == "ssrf_blocked":
        fields["advice"] = "List the receiver's network in AGENTCRON_ALLOW_NETWORKS."
    name = "check" if action.read else _NAMES_IN_THE_LOG[type(message)]
    event = f"{name} {'sent' if is_fine else 'failed'}"
    log.log(level, event, extra={"fields": fields})
