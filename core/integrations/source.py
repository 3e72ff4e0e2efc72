"""The `Source` of a named schedule's watch: a GET of one of its agent's integrations."""

from typing import Any

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import agent_of
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.interfaces import Call
from agentcron.core.integrations.calls import check_call, prepare_call, usable_call
from agentcron.core.jobs.endpoints import lane_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.watch_state import Reading, Watch
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import json_values
from agentcron.core.wire.messages import CheckMessage


class IntegrationSource:
    def validate(self, tx: Transaction, job: Job, watch: Watch) -> None:
        json_values.check_pointer(watch.select)
        try:
            check_call(tx, *_call(tx, job, watch))
        except Refusal as refusal:
            refusal.details["field"] = f"watch.{refusal.details['field']}"
            raise

    def require_usable(self, tx: Transaction, job: Job, watch: Watch) -> None:
        usable_call(tx, *_call(tx, job, watch))

    def probe(self, tx: Transaction, job: Job, watch: Watch) -> Call:
        # Reading the binding here lets a revocation win a race.
        call = prepare_call(tx, *_call(tx, job, watch))
        try:
            lane = lane_of(tx, tx.policy.guard.check_url(call.url))
        except Refusal as refusal:
            raise Refusal("ssrf_blocked", refusal.message) from None
        # One byte more, to tell a reply that fits from one that was cut.
        max_reply_bytes = json_values.MAX_REPLY_BYTES + 1
        return Call(CheckMessage(job.id), lane, call.url, call.headers, max_reply_bytes, "GET")

    def read(self, tx: Transaction, watch: Watch, reply: Reply) -> Reading:
        return json_values.read_reply(tx, reply, watch.select)


def _call(tx: Transaction, job: Job, watch: Watch) -> tuple[Agent, str, str, Any]:
    parameters = json_text.decode(watch.parameters_json.encode())
    return agent_of(tx, job), watch.integration_id, watch.operation_id, parameters
