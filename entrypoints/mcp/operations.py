"""Operations that only tools need, because a model should handle no ETag and keep no list."""

from typing import TypedDict

from marshmallow import fields, validate

from agentcron.core.agents import declaring, schedules
from agentcron.core.agents.revisions import require_configuration_gate
from agentcron.core.agents.timing_fields import with_offset
from agentcron.core.base.errors import Refusal
from agentcron.core.management.managing import job_of_token
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Rules, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas.agents import CreateSchedule
from agentcron.entrypoints.shapes.schemas.fields import Schema, Text
from agentcron.entrypoints.shapes.views.jobs import JobView, job_view
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule, named_schedule

routes = AgentRoutes()

_BY_KEY = Rules(open_to_services=True)


class Tokens(Schema):
    management_tokens = fields.List(
        Text(200),
        validate=validate.Length(max=100, error="can hold {max} tokens at most."),
        error_messages={"invalid": "must be a list of strings."},
    )


class ScheduleKey(Schema):
    schedule_key = Text(64, required=True)


class JobList(TypedDict):
    jobs: list[JobView]
    unknown_tokens: list[int]
    """Their positions."""


class Deletion(TypedDict):
    deleted: bool


@routes.add("listJobs", "POST /v1/jobs", "public", body=Tokens())
def list_jobs(tx: Transaction, call: Call) -> JobList:
    """The jobs of these management tokens."""
    tokens = call.body.get("management_tokens", [call.bearer] if call.bearer else None)
    if tokens is None:
        raise Refusal("unauthorized", "Give management_tokens: a job is listed only to its owner.")
    found = [job_of_token(tx, token) for token in tokens]
    return {
        "jobs": list({job.id: job_view(tx, job) for job in found if job}.values()),
        "unknown_tokens": [position for position, job in enumerate(found) if job is None],
    }


@routes.keyed("setSchedule", "PUT /agents/{id}/schedules/", _BY_KEY, body=CreateSchedule())
def set_schedule(tx: Transaction, call: Call, subject: Subject) -> NamedSchedule:
    """Create the schedule with this key, or change the fields given. It never makes a copy."""
    require_configuration_gate(tx)
    job = declaring.set_schedule(tx, subject.caller, subject.agent, with_offset(call.body))
    return named_schedule(tx, job)


@routes.keyed(
    "deleteScheduleByKey",
    "POST /agents/{id}/schedules/",
    _BY_KEY,
    body=ScheduleKey(),
    metered=False,
)
def delete_schedule(tx: Transaction, call: Call, subject: Subject) -> Deletion:
    """Delete the schedule with this key, if there is one."""
    require_configuration_gate(tx)
    job = schedules.schedule_by_key(tx, subject.agent, call.body["schedule_key"])
    if job:
        schedules.delete_schedule(tx, subject.agent, job)
    return {"deleted": job is not None}
