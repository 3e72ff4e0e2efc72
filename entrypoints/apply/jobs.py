"""The jobs of a file. The service itself says what each would become, in a dry run."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from agentcron.core.base import json_text
from agentcron.core.base.instants import parse_instant
from agentcron.core.jobs.options import read_options
from agentcron.core.jobs.quiet_fields import read_when
from agentcron.core.jobs.settings import encode_payload
from agentcron.core.management.declaring_targets import remove_for_job
from agentcron.core.management.model_jobs import MODEL_LABELS
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.schedule import Once, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.targets.declared import name_for_job
from agentcron.core.targets.recipes import Recipe
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.steps import MADE_ELSEWHERE, DirectStep, Step
from agentcron.entrypoints.apply.targets import Store, command_is, write_command
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import ApiError, NotFound
from agentcron.entrypoints.shapes.formats import clock, day

# These follow from the rest, or move as the job runs.
_NOT_COMPARED = (
    "backfill",
    "consecutive_failures",
    "credentials",
    "next_run_at",
    "run_count",
    "schedule_description",
    "status",
    "status_reason",
    "updated_at",
    "wakeups_saved",
)

View = Mapping[str, Any]


@dataclass(frozen=True)
class FileJob:
    fields: dict[str, Any]
    command: Recipe | None = field(default=None, repr=False)
    """That of a target which it has to itself."""


@dataclass(frozen=True)
class JobPlanner:
    client: Client
    store: Store
    unready: Collection[str]
    """The targets that are still to be written."""
    is_foreign: Callable[[str, str], bool]
    adopt: bool
    now_ms: int

    def plan(self, key: str, job: FileJob) -> DirectStep:
        with about(f"job {key!r}"):
            found = find_job(self.client, key)
            if found and _is_a_models(found) and not (self.adopt or _is_a_models(job.fields)):
                raise CannotApply("A model made a job of this name. Use another key, or --adopt.")
            step = self._step(key, job, found)
        if self.is_foreign("job", key):
            step = replace(step, forecast=[*step.forecast, MADE_ELSEWHERE])
        return DirectStep(step, partial(self._write, key, job, found))

    def _step(self, key: str, job: FileJob, found: View | None) -> Step:
        subject, own, unready = f"job {key!r}", name_for_job(key), {*self.unready}
        has_new_command = job.command and not command_is(self.store(), key, job.command)
        if has_new_command and not self._can_use(own):
            unready.add(own)
        if targets_of(job.fields) & unready:
            forecast = self._check_alone(job.fields, found, unready)
            return Step("change" if found else "create", subject, forecast=forecast)
        wanted: View = self.client.ensure_job(key, dry_run=True, **job.fields)
        if found is None:
            return Step("create", subject, forecast=self._forecast(wanted))
        names = sorted({*found, *wanted}.difference(_NOT_COMPARED))
        changes = [
            name for name in names if not json_text.are_same(found.get(name), wanted.get(name))
        ]
        changes += ["command"] if has_new_command else []
        detail = ", ".join(changes)
        return Step(
            "change" if changes else "keep", subject, detail, forecast=self._forecast(wanted)
        )

    def _can_use(self, target: str) -> bool:
        return any(it["name"] == target for it in self.client.targets())

    def _check_alone(self, fields: View, found: View | None, unready: set[str]) -> list[str]:
        """Check what can be, of a job that the service refuses until its target exists."""
        for name in sorted(targets_of(fields) - unready):
            if not self._can_use(name):
                raise CannotApply(
                    f"The target {name!r} is not in this file, and not granted to this key."
                )
        read_options(fields)
        encode_payload(fields.get("payload", {}))
        given = fields["schedule"]
        if found and (given == found["schedule"] or given.keys() & {"run_at", "delay_sec"}):
            return self._forecast(found) if given == found["schedule"] else []  # It may have fired.
        schedule, options = read_when(fields, self.now_ms)
        refuse_ambiguous(schedule, "schedule.cron", None)
        timing = Timing(schedule, 0, None, None, None, options.quiet)
        is_shifted = fields.keys() & {"starts_at", "ends_at", "jitter_sec"}
        next_ms = None if is_shifted else timing.next_after(self.now_ms)
        return [self._line(describe(schedule, options.quiet), next_ms, given)]

    def _forecast(self, view: View) -> list[str]:
        said = view.get("schedule_description") or describe(
            _stored_schedule(view["schedule"], self.now_ms)
        )
        if view["status"] != "active":
            return [f"{said}. It is {view['status']}."]
        next_ms = view["next_run_at"] and parse_instant(view["next_run_at"], "next_run_at")
        return [self._line(said, next_ms, view["schedule"])]

    def _line(self, said: str, next_ms: int | None, schedule: View) -> str:
        zone = canonical_zone(schedule.get("timezone", "UTC"), "schedule.timezone")
        return f"{said}. Next: {day(next_ms, zone)} {clock(next_ms, zone)}" if next_ms else said

    def _write(self, key: str, job: FileJob, found: View | None) -> None:
        had_command = found is not None and found.get("target") == name_for_job(key)
        try:
            if job.command:
                write_command(self.store(), key, job.command)
            self.client.ensure_job(key, **job.fields)
        except ApiError:
            if job.command and not had_command:
                remove_for_job(self.store().engine, key)
            raise
        if had_command and not job.command:
            with suppress(CannotApply):  # Away from the store it stays, unused.
                remove_for_job(self.store().engine, key)


def targets_of(fields: View) -> set[str]:
    """The targets that a job names."""
    watched = (fields.get("watch") or {}).get("target")
    return set(filter(None, [watched, *map(fields.get, ("target", "then", "on_failure"))]))


def find_job(client: Client, key: str) -> View | None:
    try:
        return client.job_by_key(key)
    except NotFound:
        return None


def _is_a_models(job: View) -> bool:
    return bool(job.get("labels", {}).items() >= MODEL_LABELS.items())


def _stored_schedule(fields: View, now_ms: int) -> Schedule:
    if "run_at" in fields:  # It may have passed.
        return Once(parse_instant(fields["run_at"], "run_at"))
    return parse_schedule(**fields, now_ms=now_ms)
