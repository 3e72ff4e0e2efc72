"""The trigger for a run's latest attempt, whether it is sent or taken from an inbox."""

from typing import Any

from agentcron.core.agents import owner
from agentcron.core.agents.agent import Agent
from agentcron.core.base.instants import format_instant
from agentcron.core.delivery.completions import complete_url
from agentcron.core.jobs.credentials import signing_secrets
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.messages import Previous, TriggerMessage


def trigger_for(
    tx: Transaction, job: Job, run: Run, webhook_job: Job, agent: Agent | None
) -> TriggerMessage:
    """`webhook_job` holds the secrets. It is `job` itself, unless that is a named schedule."""
    optional_fields: dict[str, Any] = {}
    if run.kind == "catchup":
        optional_fields |= {"catchup": True, "missed_count": run.missed_count}
    if job.options.steerable and (previous := _previous(tx, job)):
        optional_fields["previous"] = previous
    if job.inbox or job.options.completion_timeout_sec:
        optional_fields["complete_url"] = complete_url(tx, job, run)
    return TriggerMessage(
        job_id=job.id,
        delivery_id=run.delivery_id,
        attempt=len(run.attempts),
        scheduled_at_ms=run.scheduled_at_ms,
        run_number=run.number,
        optional_fields=optional_fields,
        payload_json=owner.payload_json(tx, agent, job, run) if agent else job.payload_json,
        secrets=signing_secrets(tx, webhook_job.secrets),
        signature_in_body=job.settings.signature_in_body,
    )


def _previous(tx: Transaction, job: Job) -> Previous | None:
    if job.steering is None or job.steering.previous is None:
        return None
    previous, note = job.steering.previous, job.steering.note
    return {
        "run_number": previous.number,
        "status": previous.status,
        "finished_at": format_instant(previous.finished_at_ms),
        "note": None if note is None else tx.cipher.unseal(note),
    }
