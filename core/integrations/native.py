"""The two ways to reach an agent, as integrations. Exactly one of them is enabled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.delivery_mode import set_delivery
from agentcron.core.base.errors import invalid
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Delivery
from agentcron.core.storage.transaction import Transaction


class Native(NamedTuple):
    id: Delivery
    name: str
    capability: str

    def is_enabled(self, own_job: Job) -> bool:
        return own_job.target.kind == self.id

    def is_connected(self, own_job: Job) -> bool:
        return self.id == "inbox" or own_job.target.endpoint is not None


NATIVES: dict[str, Native] = {
    "webhook": Native("webhook", "Webhook", "push"),
    "inbox": Native("inbox", "Inbox", "pull"),
}


def update_native(
    tx: Transaction, native: Native, agent: Agent, fields: Mapping[str, Any]
) -> str | None:
    """Enable or disable the agent's webhook or inbox.

    Disabling one enables the other. Returns the signing secret, if it is the agent's first.
    """
    for name in fields:
        if name != "enabled":
            raise invalid(name, f"{name} is for OpenAPI integrations. A native one takes enabled.")
    if "enabled" not in fields:
        return None
    to_inbox = fields["enabled"] == (native.id == "inbox")
    return set_delivery(tx, agent, "inbox" if to_inbox else "webhook")
