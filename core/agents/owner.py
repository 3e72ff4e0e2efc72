"""How an agent's jobs differ from others in the worker's cycle."""

from typing import NamedTuple

from agentcron.core.agents import timetable
from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.agents.delivery_mode import is_halted
from agentcron.core.agents.revisions import configuration_etag
from agentcron.core.base import json_text
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery import catchup
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.ownership import Owner
from agentcron.core.jobs.runs import Run
from agentcron.core.schedules.schedule import Interval, Stretch
from agentcron.core.stats.tallies import PERIODS_SKIPPED
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import json_values
from agentcron.core.watches.last_told import open_check, watch_of
from agentcron.core.worker.pulse import Pulse

PRIMARY_KEY = "primary"


class Firing(NamedTuple):
    agent: Agent
    webhook_job: Job


def dispatch_due(tx: Transaction, job: Job, owner: Owner, pulse: Pulse) -> Firing:
    """Reading the agent and its organization here is what lets a halt win the race."""
    agent = tx.get(AGENTS, owner.agent_id)
    if agent is None:
        raise LookupError("the job's agent is missing")
    webhook_job = own_job(tx, agent)
    owner.lane = webhook_job.endpoint.lane if webhook_job.endpoint else ""
    job.inbox = webhook_job.inbox
    if is_halted(tx, agent):
        timetable.suspend(tx, job, "agent_halted", cancel_runs=True)
    if (initial_at_ms := job.initial_due_at_ms) is not None and initial_at_ms <= tx.now_ms:
        owner.initial_requested_at_ms = None
        run = lifecycle.open_run(tx, job, tx.now_ms, "scheduled")
        run.is_initial, run.occurrence_id = True, lifecycle.occurrence_id(job, job.created_at_ms)
    if job.next_run_at_ms is not None and job.next_run_at_ms <= tx.now_ms:
        _claim(tx, job, job.next_run_at_ms, pulse)
    return Firing(agent, webhook_job)


def schedule_key_of(job: Job, run: Run) -> str | None:
    return job.named.key if job.named else None if run.is_initial else PRIMARY_KEY


def payload_json(tx: Transaction, agent: Agent, job: Job, run: Run) -> str:
    named = job.named
    event = "initial_processing" if run.is_initial else "primary_cadence"
    payload: dict[str, object] = {
        "agent_id": agent.id,
        "event": "named_schedule" if named else event,
        "schedule_id": named.id if named else None,
        "schedule_key": schedule_key_of(job, run),
        "name": named.name if named else agent.configuration.name,
        "instruction": named.instruction if named else None,
        "configuration_revision": configuration_etag(agent),
        "settings": agent.configuration.settings,
    }
    if run.check:
        in_body = job.settings.signature_in_body
        payload["watch"] = json_values.payload_part(tx, run.check, signature_in_body=in_body)
    return json_text.compact(payload)


def _claim(tx: Transaction, job: Job, target_ms: int, pulse: Pulse) -> None:
    """The target fires once, however late, and the periods since are missed."""
    watch = watch_of(job)
    # Whether a watch's occurrence is withheld, and what it supersedes, waits for its check.
    if not watch and (cause := catchup.withholding_cause(tx, job)):
        lifecycle.log_missed(tx, job, Stretch(1, target_ms), cause)
    else:
        if watch:
            open_check(tx, job, watch, target_ms, "scheduled")
        else:
            catchup.supersede_earlier(tx, job)
            lifecycle.open_run(tx, job, target_ms, "scheduled")
        if job.named:
            job.named.last_fired_at_ms = tx.now_ms
    catchup.log_late(tx, job, pulse, job.timing.stretch(target_ms, tx.now_ms), PERIODS_SKIPPED)
    if isinstance(job.schedule, Interval):
        anchor_ms = tx.now_ms - tx.now_ms % SECOND_MS - job.options.offset_ms(job.id)
        job.schedule = job.schedule.started_at(anchor_ms)
    if job.named:
        job.mark_revised(tx.now_ms)
    lifecycle.advance(tx, job, tx.now_ms)
