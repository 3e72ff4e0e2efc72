"""The fields of a job's form: what they show of a job, and what they ask of the core.

An edit sends on only what its author changed. So it resets nothing that the form leaves out, and
moves no timer. The form carries a mark of each value that it showed, which tells their changes from
those that someone else has made since.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.quiet_fields import read_when
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing, keyed, rescheduling, watching
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.preview import Preview, preview
from agentcron.core.schedules.schedule import Once, zone_of
from agentcron.core.schedules.when import zoned_fields
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings
from agentcron.entrypoints.config.machine import machine_zone_name
from agentcron.entrypoints.console.forms import Fields, plain_text
from agentcron.entrypoints.console.when_fields import Names, schedule_line, worded_for_form
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.schemas.jobs import edited_spec
from agentcron.entrypoints.shapes.schemas.owned import EditOwnedJob, PutJob, keyed_spec

TIMES_SHOWN = 5
CONFLICT = "configuration_revision_conflict"
LABELS = {
    "name": "Name",
    "when": "Schedule",
    "timezone": "Time zone",
    "target": "Target",
    "prompt": "Prompt",
    "watch": "Source to watch",
    "select": "Part to watch",
    "then": "Target for results",
    "on_failure": "Target for failures",
}
_FIELD_FOR = {
    **{name: name for name in LABELS},
    **dict.fromkeys(["schedule", "schedule.cron", "schedule.phrase", "schedule.rrule"], "when"),
    **dict.fromkeys(["watch.url", "watch.target"], "watch"),
    "key": "name",
    "schedule.timezone": "timezone",
    "watch.select": "select",
}
_NAMES: Names = {theirs: (ours, LABELS[ours]) for theirs, ours in _FIELD_FOR.items()}

Values = Mapping[str, str]


def usual_zone() -> str:
    return machine_zone_name() or "UTC"


def typed_values(form: Fields) -> dict[str, str]:
    return {name: form.text(name) for name in LABELS}


def stored_values(tx: Transaction, job: Job) -> dict[str, str]:
    """As a browser would send them back untouched."""
    spec, quiet = job.spec, job.spec.options.quiet
    zone = zone_of(spec.schedule) or (quiet.timezone if quiet else usual_zone())
    watch = watching.watch_fields(tx, job.watch) if job.watch else {}
    return {
        "when": schedule_line(spec.schedule, zone),
        "timezone": zone,
        "target": job.target.name or "",
        "prompt": plain_text(unseal_text(tx, spec.prompt)),
        "watch": watch.get("url") or watch.get("target", ""),
        "select": " ".join(watch.get("select", "").splitlines()),
        "then": spec.then or "",
        "on_failure": spec.on_failure or "",
    }


def marks_of(tx: Transaction, values: Values) -> dict[str, str]:
    return {name: tx.deployment.fingerprint(f"form\n{text}") for name, text in values.items()}


def create(tx: Transaction, member_id: str, form: Fields) -> Job:
    typed = typed_values(form)
    key = typed.pop("name")
    with worded_for_form(_NAMES):
        _require("name", key)
        keyed.check_owned_key(key, "name")
        if keyed.keyed_job(tx, key, member_id):
            raise Refusal("invalid_state", "name is taken by another of your jobs.", field="name")
        body = load(PutJob(), _body(typed, typed))
        wanted = keyed.declared_destination(tx, body["target"], member_id)
        spec = keyed_spec(tx, body, None, default_settings(wanted.kind))
        return keyed.ensure_job(tx, key, spec, wanted, member_id, watch=body.get("watch"))


def edit(tx: Transaction, job: Job, form: Fields) -> None:
    stored, changed = stored_values(tx, job), _changes(tx, job, form)
    marks = marks_of(tx, stored)
    with worded_for_form(_NAMES):
        for name in changed:
            if form.text(f"shown_{name}") != marks[name]:
                message = (
                    f"{name} was changed by someone else after you opened this form, so nothing "
                    "was saved. Save again to replace their change with yours."
                )
                raise Refusal(CONFLICT, message, field=name)
        body = load(EditOwnedJob(), _body(stored | changed, changed))
        if "target" in body:
            keyed.retarget(tx, job, body["target"])
        spec = _edited(tx, body, job.spec)
        if "watch" in body:
            watching.set_watch(tx, job, body["watch"])
        editing.edit(tx, job, spec)


def next_times(scratch: Transaction, job: Job | None, form: Fields) -> tuple[Preview, str]:
    """When the job would run if the form were saved, and in which zone. It changes `job`."""
    if job is None:
        values = changed = typed_values(form)
    else:
        changed = _changes(scratch, job, form) if form else {}
        values = stored_values(scratch, job) | changed
    with worded_for_form(_NAMES):
        body = load(EditOwnedJob(), _body(values, changed.keys() & {"when", "timezone"}))
        count = TIMES_SHOWN
        if job is None:
            timing: Any = read_when(body, scratch.now_ms)[0]
            refuse_ambiguous(timing, "schedule.cron")
        else:
            spec = _edited(scratch, body, job.spec)
            rescheduling.reschedule(scratch, job, spec.schedule, spec.options)
            timing = job.timing
            if max_runs := spec.settings.max_runs:
                count = min(count, max_runs - job.progress.run_count)
    schedule = job.spec.schedule if job else timing
    zone = zone_of(schedule) or values["timezone"]
    return preview(timing, after_ms=scratch.now_ms, count=count), zone


def _edited(tx: Transaction, body: Mapping[str, Any], spec: Spec) -> Spec:
    """The form shows a timer's date, so its old phrase, typed again, counts from now."""
    if "schedule" in body and isinstance(spec.schedule, Once):
        spec = replace(spec, schedule=Once(spec.schedule.run_at_ms))
    return edited_spec(tx, body, spec)


def _changes(tx: Transaction, job: Job, form: Fields) -> dict[str, str]:
    """What its author changed, and the job does not have yet."""
    typed = typed_values(form)
    marks = marks_of(tx, typed)
    return {
        name: typed[name]
        for name, text in stored_values(tx, job).items()
        if marks[name] != form.text(f"shown_{name}") and typed[name] != text
    }


def _body(values: Values, names: Collection[str]) -> dict[str, Any]:
    """The API's fields for those of the form that are named."""
    body: dict[str, Any] = {
        name: values[name] or None for name in ("prompt", "then", "on_failure") if name in names
    }
    if "when" in names or "timezone" in names:
        when = _require("when", values["when"])
        body["schedule"] = zoned_fields(when, values["timezone"], usual_zone)
    if "target" in names:
        body["target"] = _require("target", values["target"])
    if "watch" in names or "select" in names:
        body["watch"] = _watch(values["watch"], values["select"])
    return body


def _watch(source: str, select: str) -> dict[str, str] | None:
    if not source:
        if select:
            raise invalid("select", "select needs a source. Give one, or clear both.")
        return None
    if re.match("https?://", source, re.IGNORECASE):
        return {"url": source, "select": select}
    if re.search(r"[/\\\s]", source):
        raise invalid("watch", "watch must start with https://, or be the name of a target.")
    return {"target": source, "select": select}


def _require(name: str, text: str) -> str:
    if not text:
        raise invalid(name, f"{name} is required.")
    return text
