"""The `Owner` of an agent's jobs: it lends them the agent's target, and writes their payload."""

from agentcron.core.agents.agent import AGENTS, all_job_ids
from agentcron.core.agents.agent_repository import agent_of, is_halted, own_job
from agentcron.core.agents.revisions import configuration_etag
from agentcron.core.base import json_text
from agentcron.core.base.errors import invalid_state
from agentcron.core.delivery import catchup
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.delivery.interfaces import Halt, Objection, Uptime
from agentcron.core.delivery.switching import switch_target
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.json_values import payload_part

PRIMARY_KEY = "primary"


class AgentOwner:
    def __init__(self, tx: Transaction, job: Job) -> None:
        self._tx, self._job, self._agent = tx, job, agent_of(tx, job)
        self.target = target = own_job(tx, self._agent).target
        self.verify_path = f"/api/v1/agents/{self._agent.id}/webhook/verify/"
        if job.named:  # Noted on the job, so that it can be shown and claimed without its agent.
            switch_target(tx, job, target.kind)
            job.progress.lane = target.endpoint.lane if target.endpoint else ""

    def dispatch_due(self, uptime: Uptime, objection: Objection | None) -> None:
        tx, job = self._tx, self._job
        assert job.owner
        if job.owner.initial_due_at_ms is not None and job.owner.initial_due_at_ms <= tx.now_ms:
            job.owner.initial_due_at_ms = None
            run = start_run(tx, job, None, tx.now_ms, "scheduled")
            run.is_initial = True
            run.occurrence_id = lifecycle.occurrence_id(job, job.created_at_ms)
        catchup.oldest_once(tx, job, uptime, objection)

    def prompt(self) -> str:
        return ""  # A named schedule's instruction is in its payload.

    def require_running(self) -> None:
        if is_halted(self._tx, self._agent):
            raise invalid_state("The agent is halted. Only the operator can reset it.")
        if not self._agent.configuration.is_active:
            raise invalid_state("The agent is inactive. Activate it first.")
        if self._job.status == "deleted":
            raise invalid_state("The schedule has been deleted.")

    def payload_json(self, run: Run) -> str:
        tx, job, agent, named = self._tx, self._job, self._agent, self._job.named
        event = "initial_processing" if run.is_initial else "primary_cadence"
        payload: dict[str, object] = {
            "agent_id": agent.id,
            "event": "named_schedule" if named else event,
            "schedule_id": named.id if named else None,
            "schedule_key": schedule_key_of(job, run),
            "name": named.name if named else agent.configuration.name,
            "instruction": unseal_text(tx, named.instruction) if named else None,
            "configuration_revision": configuration_etag(agent),
            "settings": agent.configuration.settings,
        }
        if run.check:
            in_body = job.spec.settings.signature_in_body
            payload["watch"] = payload_part(tx, run.check, signature_in_body=in_body)
        return json_text.compact(payload)

    def sibling_ids(self) -> list[str]:
        return [job_id for job_id in all_job_ids(self._agent) if job_id != self._job.id]


def halt(tx: Transaction, job: Job) -> Halt | None:
    """The halt precondition. It reads the agent and its organization, so a halt wins any race."""
    agent = tx.get(AGENTS, job.owner.agent_id) if job.owner else None
    return Halt("agent_halted") if agent and is_halted(tx, agent) else None


def schedule_key_of(job: Job, run: Run) -> str | None:
    return job.named.key if job.named else None if run.is_initial else PRIMARY_KEY
