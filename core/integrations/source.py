"""The `Source` of a named schedule's watch: a GET of one of its agent's integrations."""

from functools import partial
from typing import Any

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import agent_of
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.interfaces import Call
from agentcron.core.integrations.calls import check_call, prepare_call, usable_call
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import json_values
from agentcron.core.watches.findings import reader
from agentcron.core.watches.manners import guarded_lane
from agentcron.core.wire.messages import CheckMessage


class IntegrationSource:
    reports_changes = False

    def validate(self, tx: Transaction, job: Job, watch: Watch) -> None:
        json_values.check_pointer(watch.select)
        try:
            check_call(tx, *_call(tx, job, watch))
        except Refusal as refusal:
            refusal.details["field"] = f"watch.{refusal.details['field']}"
            raise

    def require_usable(self, tx: Transaction, job: Job, watch: Watch) -> None:
        usable_call(tx, *_call(tx, job, watch))

    def probe(self, tx: Transaction, job: Job, run: Run, watch: Watch) -> Call:
        # Reading the binding here lets a revocation win a race.
        call = prepare_call(tx, *_call(tx, job, watch))
        lane = guarded_lane(tx, call.url)
        # One byte more, to tell a reply that fits from one that was cut.
        max_bytes = json_values.MAX_REPLY_BYTES + 1
        read = reader(partial(json_values.find, pointer=watch.select), max_bytes)
        return Call(CheckMessage(job.id), lane, call.url, call.headers, max_bytes, "GET", read=read)


def _call(tx: Transaction, job: Job, watch: Watch) -> tuple[Agent, str, str, Any]:
    parameters = json_text.decode(watch.parameters_json.encode())
    return agent_of(tx, job), watch.integration_id, watch.operation_id, parameters
