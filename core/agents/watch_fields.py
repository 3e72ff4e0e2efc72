"""Setting a schedule's watch, and what a service key may do to a schedule that has one."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.access.authority import Caller, Service
from agentcron.core.agents.agent import Agent
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.integrations.calls import check_call
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.ownership import Named
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.json_values import check_pointer
from agentcron.core.watches.last_told import end_unsent, watch_of

_LABELS = ("schedule_key", "name", "instruction")


def read_watch(
    tx: Transaction, agent: Agent, named: Named, fields: Mapping[str, Any] | None
) -> Watch | None:
    """The watch that `fields` ask for. If that is the one in place, it keeps what it knows."""
    if fields is None:
        return None
    current = named.watch
    wanted = Watch(
        integration_id=fields["integration_id"].lower(),
        operation_id=fields["operation_id"],
        parameters_json=json_text.compact(dict(sorted(fields.get("parameters", {}).items()))),
        select=fields.get("select", ""),
        edition=named.revision + 1,
        wakeups_saved=current.wakeups_saved if current else 0,
    )
    if current and _definition(current) == _definition(wanted):
        return current
    check_pointer(wanted.select)
    parameters = json_text.decode(wanted.parameters_json.encode())
    try:
        check_call(tx, agent, wanted.integration_id, wanted.operation_id, parameters)
    except Refusal as refusal:
        refusal.details["field"] = f"watch.{refusal.details['field']}"
        raise
    return wanted


def cancel_checks(tx: Transaction, job: Job) -> None:
    for run in job.open_runs:
        if run.is_checking:
            end_unsent(tx, job, run, "cancelled", "watch_changed")


def require_may_edit(caller: Caller, job: Job | None, fields: Mapping[str, Any]) -> None:
    """`job` is None for a schedule that is being created."""
    is_harmless = all(
        name in _LABELS or (name, value) == ("enabled", False) for name, value in fields.items()
    )
    if fields.get("watch") is not None or (job and watch_of(job) and not is_harmless):
        _refuse_service(caller)


def require_may_run(caller: Caller, job: Job) -> None:
    if watch_of(job):
        _refuse_service(caller)


def _refuse_service(caller: Caller) -> None:
    if isinstance(caller.holder, Service):
        raise Refusal(
            "forbidden",
            "A watch uses an integration, so it needs a member's key. A service key can only "
            "read, relabel, disable or delete a schedule that has one.",
        )


def _definition(watch: Watch) -> tuple[str, ...]:
    return watch.integration_id, watch.operation_id, watch.parameters_json, watch.select
