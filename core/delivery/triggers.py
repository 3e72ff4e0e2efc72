"""Builds the trigger for a run's latest attempt, whatever its target."""

import json
from typing import Any

from agentcron.core.base.instants import format_instant
from agentcron.core.delivery.completions import complete_url
from agentcron.core.delivery.interfaces import Owner
from agentcron.core.jobs.credentials import signing_secrets
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.messages import Change, Previous, TriggerMessage


def trigger_for(
    tx: Transaction, job: Job, run: Run, owner: Owner, *, expects_report: bool
) -> TriggerMessage:
    """Build the trigger. With `expects_report`, it says where to report how the work ended."""
    optional_fields: dict[str, Any] = {}
    if run.kind == "catchup":
        optional_fields |= {"catchup": True, "missed_count": run.missed_count}
    if job.spec.options.steerable and (previous := _previous(tx, job)):
        optional_fields["previous"] = previous
    if prompt := owner.prompt():
        optional_fields["prompt"] = prompt
    if change := change_of(tx, run):
        optional_fields["change"] = change
    if expects_report:
        optional_fields["complete_url"] = complete_url(tx, job, run)
    return TriggerMessage(
        job_id=job.id,
        delivery_id=run.delivery_id,
        attempt=len(run.attempts),
        scheduled_at_ms=run.scheduled_at_ms,
        run_number=run.number,
        optional_fields=optional_fields,
        payload_json=owner.payload_json(run),
        secrets=signing_secrets(tx, owner.target.secrets),
        signature_in_body=job.spec.settings.signature_in_body,
    )


def change_of(tx: Transaction, run: Run) -> Change | None:
    """What the run's watch found, if it reports changes and there is one."""
    reading = run.check.reading if run.check else None
    if reading is None or reading.change_json is None:
        return None
    change: Change = json.loads(tx.cipher.unseal(reading.change_json))
    return change


def _previous(tx: Transaction, job: Job) -> Previous | None:
    if job.progress.steering is None or job.progress.steering.previous is None:
        return None
    previous, note = job.progress.steering.previous, job.progress.steering.note
    return {
        "run_number": previous.number,
        "status": previous.status,
        "finished_at": format_instant(previous.finished_at_ms),
        "note": None if note is None else tx.cipher.unseal(note),
    }
