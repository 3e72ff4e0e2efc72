"""What would stop working after a change to an integration, so that it is asked about first."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.agents.schedules import list_schedules
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.integrations.integration import BINDINGS, Credential, Integration, Operation
from agentcron.core.integrations.integration_repository import binding_of, published_operations
from agentcron.core.integrations.parameters import encode
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.transaction import Transaction


def agents_using(tx: Transaction, integration: Integration, credential: Credential) -> list[Agent]:
    return [
        agent
        for agent in tx.peek(AGENTS, credential.agent_ids)
        if binding_of(tx, integration, agent).credential_id == credential.id
    ]


def watches_broken_by(
    tx: Transaction, integration: Integration, selected: Iterable[Operation]
) -> Counter[str]:
    """By operation: how many watches work now, and would not if only these were published."""
    before = {operation.id: operation for operation in published_operations(tx, integration)}
    after = {operation.id: operation for operation in selected}
    return Counter(
        watch.operation_id
        for watch in _watches(tx, integration)
        if _fits(watch, before.get(watch.operation_id))
        and not _fits(watch, after.get(watch.operation_id))
    )


def _watches(tx: Transaction, integration: Integration) -> Iterator[Watch]:
    for agent in tx.peek(AGENTS, [it.agent_id for it in tx.scan(BINDINGS, integration.id)]):
        for job in list_schedules(tx, agent):
            if job.watch and job.watch.integration_id == integration.id:
                yield job.watch


def _fits(watch: Watch, operation: Operation | None) -> bool:
    if operation is None or operation.method != "GET":
        return False
    try:
        encode("", operation, json_text.loads(watch.parameters_json))
    except Refusal:
        return False
    return True
