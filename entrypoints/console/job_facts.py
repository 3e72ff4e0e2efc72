"""What a job's page says of its watch, its caps and its runs' results."""

from collections.abc import Iterable
from typing import NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.base import json_text
from agentcron.core.integrations.integration_repository import integration_for
from agentcron.core.integrations.standing import integration_path
from agentcron.core.jobs.caps import MICROS_PER_USD
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import RESULTS, Answer, find_result
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.stats.usage import payer_id, spent_by_minute, target_account
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import find_target
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.shapes.formats import dollars


class Watched(NamedTuple):
    source: str
    integration: str = ""
    path: str = ""
    """Of the integration's page."""
    parameters: tuple[str, ...] = ()


def watched(tx: Transaction, watch: Watch, agent: Agent | None) -> Watched:
    if watch.url:  # A private feed has its secret in its path or its query.
        return Watched(f"{parse_url(tx.cipher.unseal(watch.url)).origin}/***")
    if watch.target or agent is None:
        return Watched(watch.target or "")
    parameters = tuple(
        f"{name} = {json_text.dumps(value, ensure_ascii=False)}"
        for name, value in json_text.loads(watch.parameters_json).items()
    )
    if integration := integration_for(tx, agent, watch.integration_id):
        path = integration_path(integration)
        return Watched(watch.operation_id, integration.name, path, parameters)
    return Watched(watch.operation_id, "Deleted", parameters=parameters)


def caps_of(tx: Transaction, job: Job) -> list[tuple[str, str]]:
    """Each cap that binds the job, with how much of it the last 24 hours have spent."""
    accounts = [("Daily cap", payer_id(job), job.spec.caps)]
    if target := job.target.name and find_target(tx, job.target.name):
        accounts.append(("Target's daily cap", target_account(target.name), target.caps))
    facts = []
    for label, account, caps in accounts:
        for measure, limit in caps.limits.items() if caps else ():
            spent = sum(amount for _, amount in spent_by_minute(tx, account, measure))
            costs = f"{dollars(spent / MICROS_PER_USD)} of {dollars(limit / MICROS_PER_USD)} spent"
            facts.append((label, costs if measure == "cost" else f"{spent:,} of {limit:,} tokens"))
    return facts


def results_of(tx: Transaction, job: Job, runs: Iterable[Run]) -> dict[str, Answer]:
    run_ids = [run.id for run in runs if run.has_result]
    tx.prefetch(RESULTS.key(run_id, job.id) for run_id in run_ids)
    return {run_id: found for run_id in run_ids if (found := find_result(tx, job.id, run_id))}
