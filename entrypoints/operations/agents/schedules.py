"""An agent's named schedules. These are the only routes that a service key reaches."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.agents import schedules, watch_fields
from agentcron.core.agents.revisions import schedule_etag
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Rules, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.views import schedules as views

routes = AgentRoutes()


def _etag(tx: Transaction, subject: Subject) -> str:
    return schedule_etag(schedules.named_of(subject.schedule))


def _update(tx: Transaction, subject: Subject, fields: Mapping[str, Any]) -> views.NamedSchedule:
    watch_fields.require_may_edit(subject.caller, subject.schedule, fields)
    schedules.update_schedule(tx, subject.agent, subject.schedule, fields)
    return views.named_schedule(tx, subject.schedule)


_ALL = "/agents/{id}/schedules/"
_ONE = _ALL + "{schedule_id}/"
_EXISTING = Rules("conditional", _etag, open_to_services=True)


@routes.keyed("listSchedules", f"GET {_ALL}", Rules(open_to_services=True))
def list_schedules(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedules:
    """All of an agent's named schedules, by key."""
    jobs = schedules.list_schedules(tx, subject.agent)
    return {"results": [views.named_schedule(tx, job) for job in jobs]}


@routes.keyed(
    "createSchedule",
    f"POST {_ALL}",
    Rules("keyed", _etag, open_to_services=True),
    status=201,
    body=schemas.CreateSchedule(),
)
def create_schedule(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedule:
    """Create a recurring schedule or a timer, under a key that the agent does not have yet."""
    watch_fields.require_may_edit(subject.caller, None, call.body)
    subject.schedule = schedules.create_schedule(tx, subject.agent, call.body)
    return views.named_schedule(tx, subject.schedule)


@routes.keyed("getSchedule", f"GET {_ONE}", _EXISTING)
def get_schedule(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedule:
    """One schedule, with its ETag. Each firing changes that."""
    return views.named_schedule(tx, subject.schedule)


@routes.keyed("updateSchedule", f"PATCH {_ONE}", _EXISTING, body=schemas.PatchSchedule())
def update_schedule(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedule:
    """Change the fields given."""
    return _update(tx, subject, call.body)


@routes.keyed("deleteSchedule", f"DELETE {_ONE}", _EXISTING, status=204, metered=False)
def delete_schedule(tx: Transaction, call: Call, subject: Subject) -> None:
    """Remove its future occurrences. A run that has begun keeps its retries."""
    schedules.delete_schedule(tx, subject.agent, subject.schedule)


@routes.keyed("enableSchedule", f"POST {_ONE}enable/", _EXISTING)
def enable_schedule(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedule:
    """Enable it. A timer needs a run_at that is still ahead."""
    return _update(tx, subject, {"enabled": True})


@routes.keyed("disableSchedule", f"POST {_ONE}disable/", _EXISTING)
def disable_schedule(tx: Transaction, call: Call, subject: Subject) -> views.NamedSchedule:
    """Disable it. A run that has begun keeps its retries."""
    return _update(tx, subject, {"enabled": False})
