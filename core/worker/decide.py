"""Step 2 of the cycle: what a job needs at an instant, as a change and the sends that follow it."""

from dataclasses import dataclass, field
from typing import Literal

from agentcron.core.agents import owner
from agentcron.core.agents.agent import Agent
from agentcron.core.delivery import attempts, catchup, challenges
from agentcron.core.delivery.directives import MAX_REPLY_BYTES
from agentcron.core.delivery.triggers import trigger_for
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.ports.transport import USUAL_REPLY_BYTES, Request
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets import inbox
from agentcron.core.watches import checks, json_values
from agentcron.core.wire.messages import ChallengeMessage, CheckMessage, TriggerMessage
from agentcron.core.worker.pulse import Pulse


@dataclass(slots=True)
class Send:
    """A message, decrypted and ready to leave once its change is committed."""

    token: str
    message: ChallengeMessage | CheckMessage | TriggerMessage
    lane: str
    url: str = field(repr=False)
    auth_headers: dict[str, str] = field(repr=False)
    timeout_ms: int
    max_reply_bytes: int
    decided_at_ms: int
    first_due_at_ms: int | None = None
    """Set on a run's first attempt, whose delay is the run's."""
    method: Literal["POST", "GET"] = "POST"

    def request(self, now_ms: int) -> Request:
        headers, body = self.message.stamp(now_ms)
        headers = self.auth_headers | headers
        return Request(
            self.token, self.url, headers, body, self.timeout_ms, self.method, self.max_reply_bytes
        )


def decide(tx: Transaction, job: Job, pulse: Pulse) -> list[Send]:
    """Changes `job` to what it will be at `tx.now_ms`, which may still be ahead."""
    lifecycle.expire_unclaimed(tx, job)
    inbox.note_untaken(tx, job)
    for run in job.open_runs:
        if run.is_in_flight and run.wake_at_ms <= tx.now_ms:
            attempts.give_up(tx, job, run)
    if not job.owner:
        catchup.dispatch_due(tx, job, pulse)
        return [*_triggers(tx, job, job, None), *_challenges(tx, job)]
    agent, webhook_job = owner.dispatch_due(tx, job, job.owner, pulse)
    sends = _triggers(tx, job, webhook_job, agent)
    if job.named and job.named.watch:
        # After the triggers, since a plan waits for room in the lane of its first send.
        sends += _checks(tx, job, agent)
        job.owner.lane = sends[0].lane if sends else job.owner.lane
    return [*sends, *_challenges(tx, job)]


def _triggers(tx: Transaction, job: Job, webhook_job: Job, agent: Agent | None) -> list[Send]:
    sends = []
    for run in job.unheld_runs:
        if run.status != "pending" or run.wake_at_ms > tx.now_ms:
            continue
        if run.check and run.is_checking:
            continue
        if job.inbox:
            inbox.offer_or_expire(tx, job, run)
        elif webhook_job.endpoint is None:
            attempts.fail_unconnected(tx, job, run)
        else:
            token = attempts.start(tx, job, run)
            message = trigger_for(tx, job, run, webhook_job, agent)
            send = _send(tx, job, webhook_job.endpoint, token, message)
            send.first_due_at_ms = run.due_at_ms if len(run.attempts) == 1 else None
            sends.append(send)
    return sends


def _checks(tx: Transaction, job: Job, agent: Agent) -> list[Send]:
    due = [run for run in job.unheld_runs if run.is_checking and run.wake_at_ms <= tx.now_ms]
    return [
        Send(
            token=started.token,
            message=CheckMessage(job.id),
            lane=started.lane,
            url=started.url,
            auth_headers=started.headers,
            timeout_ms=job.settings.timeout_ms,
            # One more, to tell a reply that fits from one that was cut.
            max_reply_bytes=json_values.MAX_REPLY_BYTES + 1,
            decided_at_ms=tx.now_ms,
            method="GET",
        )
        for run in due
        if (started := checks.start(tx, job, run, agent))
    ]


def _challenges(tx: Transaction, job: Job) -> list[Send]:
    verification = job.verification
    if not verification or not verification.candidate:
        return []
    if not (token := challenges.start_if_due(tx, job, verification)):
        return []
    path = f"/v1/jobs/{job.id}/verify"
    if job.owner:
        path = f"/api/v1/agents/{job.owner.agent_id}/webhook/verify/"
    verify_url = tx.link(path)
    message = ChallengeMessage(job.id, tx.cipher.unseal(verification.challenge), verify_url)
    return [_send(tx, job, verification.candidate, token, message)]


def _send(
    tx: Transaction,
    job: Job,
    endpoint: Endpoint,
    token: str,
    message: ChallengeMessage | TriggerMessage,
) -> Send:
    return Send(
        token=token,
        message=message,
        lane=endpoint.lane,
        url=tx.cipher.unseal(endpoint.url),
        auth_headers=endpoint.auth_headers(tx.cipher),
        timeout_ms=job.settings.timeout_ms,
        max_reply_bytes=MAX_REPLY_BYTES if job.options.steerable else USUAL_REPLY_BYTES,
        decided_at_ms=tx.now_ms,
    )
