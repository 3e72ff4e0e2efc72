"""Responses about an agent's named schedules."""

from typing import Any, TypedDict, cast

from msgspec.structs import asdict

from agentcron.core.agents.schedules import Kind, named_of
from agentcron.core.base import json_text
from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.settings import DEFAULTS
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views.common import instant
from agentcron.entrypoints.shapes.views.options import OptionsView, options_view


class ChangedSettings(TypedDict, total=False):
    retry_max_attempts: int
    retry_base_sec: int
    retry_max_backoff_sec: int
    retry_away_sec: int
    timeout_ms: int
    signature_in_body: bool


class WatchView(TypedDict):
    integration_id: str
    operation_id: str
    parameters: dict[str, Any]
    select: str


class Watching(TypedDict, total=False):
    watch: WatchView
    wakeups_saved: int


class NamedSchedule(OptionsView, ChangedSettings, Watching):
    id: str
    schedule_key: str
    name: str
    instruction: str
    kind: Kind
    expression: str | None
    timezone: str
    run_at: str | None
    enabled: bool
    next_run_at: str | None
    last_fired_at: str | None
    revision: int
    created_at: str
    updated_at: str


class NamedSchedules(TypedDict):
    results: list[NamedSchedule]


def named_schedule(tx: Transaction, job: Job) -> NamedSchedule:
    named = named_of(job)
    run_at_ms = job.spec.schedule.run_at_ms if isinstance(job.spec.schedule, Once) else None
    return {
        "id": named.id,
        "schedule_key": named.key,
        "name": named.name,
        "instruction": unseal_text(tx, named.instruction),
        "kind": "recurring" if run_at_ms is None else "once",
        "expression": named.expression,
        "timezone": named.timezone,
        "run_at": instant(run_at_ms),
        "enabled": named.enabled,
        "next_run_at": instant(job.intended_next_ms(tx.now_ms)),
        "last_fired_at": instant(named.last_fired_at_ms),
        "revision": named.revision,
        "created_at": format_instant(job.created_at_ms),
        "updated_at": format_instant(job.updated_at_ms),
        **options_view(job.spec.options),
        **_changed_settings(job),
        **_watching(job.watch),
    }


def _watching(watch: Watch | None) -> Watching:
    if watch is None:
        return {}
    view: WatchView = {
        "integration_id": watch.integration_id,
        "operation_id": watch.operation_id,
        "parameters": json_text.loads(watch.parameters_json),
        "select": watch.select,
    }
    return {"watch": view, "wakeups_saved": watch.wakeups_saved}


def _changed_settings(job: Job) -> ChangedSettings:
    usual, own = asdict(DEFAULTS), asdict(job.spec.settings)
    changed = {n: own[n] for n in ChangedSettings.__annotations__ if own[n] != usual[n]}
    return cast("ChangedSettings", changed)
