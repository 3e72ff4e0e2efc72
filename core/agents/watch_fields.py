"""Setting a schedule's watch, and what a service key may do to a schedule that has one."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.access.authority import Caller, Service
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.interfaces import source_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.transaction import Transaction

_LABELS = ("schedule_key", "name", "instruction")


def read_watch(tx: Transaction, job: Job, fields: Mapping[str, Any] | None) -> Watch | None:
    """The watch that `fields` ask for. If that is the one in place, it keeps what it knows."""
    if fields is None:
        return None
    assert job.named
    current = job.watch
    wanted = Watch(
        integration_id=fields["integration_id"].lower(),
        operation_id=fields["operation_id"],
        parameters_json=json_text.compact(dict(sorted(fields.get("parameters", {}).items()))),
        select=fields.get("select", ""),
        edition=job.named.revision + 1,
        wakeups_saved=current.wakeups_saved if current else 0,
    )
    if current and _definition(current) == _definition(wanted):
        return current
    source_of(tx, wanted).validate(tx, job, wanted)
    return wanted


def require_may_edit(caller: Caller, job: Job | None, fields: Mapping[str, Any]) -> None:
    """Refuse a service key that would change a watch. `job` is None for a new schedule."""
    is_harmless = all(
        name in _LABELS or (name, value) == ("enabled", False) for name, value in fields.items()
    )
    if fields.get("watch") is not None or (job and job.watch and not is_harmless):
        _refuse_service(caller)


def require_may_run(caller: Caller, job: Job) -> None:
    if job.watch:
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
