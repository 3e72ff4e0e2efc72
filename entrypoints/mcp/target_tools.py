"""The small set of tools, with which a model schedules declared targets by name.

They are defined here for both transports: `agentcron mcp` relays its calls to the service.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid, invalid_state
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.spec import MAX_PROMPT_BYTES
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.management import managing, model_jobs
from agentcron.core.management.keyed import check_owned_key
from agentcron.core.management.model_jobs import Reach
from agentcron.core.management.watching import watch_fields
from agentcron.core.schedules.schedule import Never
from agentcron.core.schedules.when import zoned_fields
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings, usable_target
from agentcron.entrypoints.mcp import briefs
from agentcron.entrypoints.mcp.tools import Effect, brief_schema, hints
from agentcron.entrypoints.shapes.schemas.fields import Flag, Nested, Schema, Text, load
from agentcron.entrypoints.shapes.schemas.jobs import ScheduleInput, edited_spec, job_spec
from agentcron.entrypoints.shapes.schemas.json_schema import json_schema

INSTRUCTIONS = (
    "Sets reminders and recurring jobs. They outlive this conversation: call find_jobs to see "
    "those set earlier."
)
_JOBS_LISTED = 50
_MOST_CHARACTERS_OF_TARGETS = 300
_WIRE_FIELD = re.compile(r"^schedule\.(phrase|cron|rrule)|schedule\.(?=timezone)")

Json = dict[str, Any]


class Asked(NamedTuple):
    reach: Reach
    zone: str
    """For a schedule that names none, and for the time now."""
    arguments: Mapping[str, Any]


class Name(Text):
    def __init__(self, doc: str = "") -> None:
        super().__init__(100, required=True, doc=doc)

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> str:
        return " ".join(super()._deserialize(value, *args, **kwargs).split())


class OneJob(Schema):
    name = Name()


class Scheduling(Schema):
    name = Name("Short and descriptive, to find it by later.")
    when = Text(
        2000,
        doc="English, cron or an RRULE, such as: in 20 minutes; tomorrow at 9am; weekdays at "
        "8:30; every 2 hours; first Monday of the month at noon.",
    )
    prompt = Text(
        MAX_PROMPT_BYTES, doc="What the target is told. It sees nothing of this conversation."
    )
    timezone = Text(64, doc="IANA name. Default: the user's.")
    watch = Text(2048, shortest=0, doc="A URL. Wake only when it changes.")
    select = Text(1024, shortest=0, doc="CSS or JMESPath for watch.")
    target = Text(100)
    then = Text(100, shortest=0, doc="Another target, to be sent each answer. Empty for none.")


class Search(Schema):
    search = Text(200, doc="Only those with these words in their name or prompt.")


class Pausing(OneJob):
    paused = Flag(load_default=True, doc="false resumes it.")


def schedule_job(tx: Transaction, asked: Asked) -> Json:
    """Set a reminder or a recurring job. A new one needs when and prompt.

    For a name that exists, it changes only what you give, and the same when keeps its times.
    Check the schedule in the answer.
    """
    check_owned_key(name := asked.arguments["name"], "name")
    job = model_jobs.find_job(tx, asked.reach, name)
    try:
        job = _change(tx, asked, job) if job else _create(tx, asked)
    except Refusal as refusal:
        raise _in_the_tools_words(refusal) from None
    return briefs.scheduled(tx, job, asked.zone)


def find_jobs(tx: Transaction, asked: Asked) -> Json:
    """List the reminders and jobs still to run, from any conversation, and the time now."""
    jobs = model_jobs.unfinished_jobs(tx, asked.reach)
    words = asked.arguments.get("search", "").casefold().split()
    found = [job for job in jobs if briefs.mentions(tx, job, words)]
    listing: Json = {
        "now": briefs.now(tx, asked.zone),
        "targets": list(asked.reach.targets),
        "jobs": [briefs.listed(tx, job, asked.zone) for job in found[:_JOBS_LISTED]],
    }
    if later := len(found) - len(listing["jobs"]):
        listing["not_shown"] = f"{later} more, due later. Narrow the search to see them."
    if jobs and not found:
        listing["note"] = "None has those words. Leave out search to list all."
    return listing


def show_job(tx: Transaction, asked: Asked) -> Json:
    """Show a job, even a finished one, with its latest runs and what the target answered."""
    return briefs.detailed(tx, _named(tx, asked), asked.zone)


def set_job_paused(tx: Transaction, asked: Asked) -> Json:
    """Pause a job, or resume it."""
    job = _named(tx, asked)
    if job.status == "completed":
        raise _finished()
    if asked.arguments["paused"]:
        managing.pause(tx, job)
    else:
        model_jobs.resume(tx, asked.reach, job)
    return briefs.listed(tx, job, asked.zone)


def cancel_job(tx: Transaction, asked: Asked) -> Json:
    """Delete a reminder or a job for good."""
    job = _named(tx, asked)
    answer = {"cancelled": job.key} | (_HAD_RUN if job.status == "completed" else {})
    managing.delete(tx, job)
    return answer


_HAD_RUN = {"note": "It had already had its last run."}


@dataclass(frozen=True)
class TargetTool:
    handle: Callable[[Transaction, Asked], Json]
    """Its name and its docstring are the tool's."""
    arguments: Schema
    effect: Effect

    def definition(self, kinds: Mapping[str, str]) -> Json:
        """`kinds` has the kind of each target that the model may use."""
        schema = brief_schema(json_schema(self.arguments))
        description = " ".join((self.handle.__doc__ or "").split())
        if "target" in (properties := schema["properties"]):
            description += f" {_about_targets(kinds)}"
            if len(kinds) == 1:
                del properties["target"], properties["then"]
        return {
            "name": self.handle.__name__,
            "description": description,
            "inputSchema": {"required": [], **schema},
            "annotations": hints(self.effect),
        }


TARGET_TOOLS = {
    tool.handle.__name__: tool
    for tool in (
        TargetTool(schedule_job, Scheduling(), "overwrites"),
        TargetTool(find_jobs, Search(), "reads"),
        TargetTool(show_job, OneJob(), "reads"),
        TargetTool(set_job_paused, Pausing(), "sets"),
        TargetTool(cancel_job, OneJob(), "overwrites"),
    )
}


def _about_targets(kinds: Mapping[str, str]) -> str:
    named = ", ".join(
        name + " (messages the user)" * (kind == "notify") for name, kind in kinds.items()
    )
    if len(kinds) == 1:
        return f"Its target is {named}."
    is_short = len(named) <= _MOST_CHARACTERS_OF_TARGETS
    return f"target is one of: {named}." if is_short else "find_jobs lists the targets."


def _named(tx: Transaction, asked: Asked) -> Job:
    return model_jobs.named_job(tx, asked.reach, asked.arguments["name"])


def _create(tx: Transaction, asked: Asked) -> Job:
    reach, given = asked.reach, dict(asked.arguments)
    if len(reach.targets) == 1:
        given.setdefault("target", reach.targets[0])
    for field in ("when", "prompt", "target"):
        if field not in given:
            choices = f" Use one of: {', '.join(reach.targets)}." * (field == "target")
            raise invalid(field, f"{field} is required for a new job.{choices}")
    reach.require_target(target := given["target"], "target")
    defaults = default_settings(usable_target(tx, target, reach.member_id, "target").kind)
    spec = job_spec(tx, _job_fields(asked), None, defaults)
    return model_jobs.create(tx, reach, given["name"], spec, target, _watch(tx, asked, None))


def _change(tx: Transaction, asked: Asked, job: Job) -> Job:
    current = job.spec
    if job.status == "completed":
        if "when" not in asked.arguments:
            raise _finished()
        current = replace(current, schedule=Never())  # So that "in an hour" counts from now.
    spec = edited_spec(tx, _job_fields(asked), current)
    target = asked.arguments.get("target", job.target.name)
    return model_jobs.change(tx, asked.reach, job, spec, target, _watch(tx, asked, job.watch))


def _watch(tx: Transaction, asked: Asked, current: Watch | None) -> dict[str, str] | None:
    given, kept = asked.arguments, watch_fields(tx, current) if current else {}
    if "watch" in given:
        kept = {"url": given["watch"]} if given["watch"] else {}
    if given.get("select") and not kept:
        raise invalid("select", "Give watch along with select.")
    return kept | {"select": given["select"]} if kept and "select" in given else kept or None


def _job_fields(asked: Asked) -> Json:
    given = asked.arguments
    fields = {name: given[name] or None for name in ("prompt", "then") if name in given}
    if "when" in given:
        wire = zoned_fields(given["when"], given.get("timezone"), lambda: asked.zone)
        fields["schedule"] = load(_Schedule(), {"schedule": wire})["schedule"]
    elif "timezone" in given:
        raise invalid("when", "Give when along with timezone.")
    return fields


class _Schedule(Schema):
    schedule = Nested(ScheduleInput)


def _finished() -> Refusal:
    return invalid_state("It has had its last run. To set it again, give schedule_job a when.")


def _in_the_tools_words(refusal: Refusal) -> Refusal:
    def reworded(text: str) -> str:
        return _WIRE_FIELD.sub(lambda found: "when" if found[1] else "", text)

    if field := refusal.details.get("field"):
        refusal.details["field"] = reworded(str(field))
    return Refusal(refusal.code, reworded(refusal.message), **refusal.details)
