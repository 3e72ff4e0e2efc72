"""What the Agents API should answer, in dictionaries. It shares no code with the product."""

from collections import namedtuple
from dataclasses import dataclass, field
from typing import Any, NamedTuple

RECEIPTS_KEPT_SEC = 86_400
TIMER_LEAD_SEC = 5

Version = namedtuple("Version", "kind resource number")
"""What an ETag stands for."""

# For each action: its method, its path, its status, and the kind of ETag that it needs.
_AGENT, _SCHEDULE = "/agents/{agent.id}/", "/agents/{agent.id}/schedules/{schedule.id}/"
Route = namedtuple("Route", "method path status etag_kind is_gated")
ROUTES = {
    "create_agent": Route("POST", "/agents/", 201, None, False),
    "patch_agent": Route("PATCH", _AGENT, 200, "agent", True),
    "delete_agent": Route("DELETE", _AGENT, 204, "agent", True),
    "configure": Route("PATCH", _AGENT + "configuration/", 200, "configuration", True),
    "activate": Route("POST", _AGENT + "activate/", 200, None, False),
    "deactivate": Route("POST", _AGENT + "deactivate/", 200, None, False),
    "halt": Route("POST", _AGENT + "halt/", 200, None, False),
    "create_schedule": Route("POST", _AGENT + "schedules/", 201, None, True),
    "patch_schedule": Route("PATCH", _SCHEDULE, 200, "schedule", True),
    "enable": Route("POST", _SCHEDULE + "enable/", 200, "schedule", True),
    "disable": Route("POST", _SCHEDULE + "disable/", 200, "schedule", True),
    "delete_schedule": Route("DELETE", _SCHEDULE, 204, "schedule", True),
}
_IMPLIED_FIELDS = {
    "activate": {"is_active": True},
    "deactivate": {"is_active": False},
    "halt": {"is_halted": True},
    "enable": {"enabled": True},
    "disable": {"enabled": False},
}


class Refused(Exception):
    """Its arguments are the status and the error code."""


class Timing(NamedTuple):
    every_sec: int | None = None
    at_sec: int | None = None


@dataclass(eq=False)
class Resource:
    fields: dict[str, Any]
    id: str = ""
    revision: int = 1
    is_deleted: bool = False

    def update(self, fields):
        self.revision += not fields.items() <= self.fields.items()
        self.fields |= fields


@dataclass(eq=False)
class Agent(Resource):
    schedules: list["Schedule"] = field(default_factory=list)

    @property
    def is_running(self):
        return self.fields["is_active"] and not self.fields["is_halted"] and not self.is_deleted


@dataclass(eq=False)
class Schedule(Resource):
    anchor_sec: int = 0
    fired_sec: int | None = None

    def next_sec(self, after_sec):
        every_sec, at_sec = self.fields["timing"]
        if not self.fields["enabled"]:
            return None
        return at_sec or after_sec + every_sec - (after_sec - self.anchor_sec) % every_sec


class Request(NamedTuple):
    action: str
    api_key: str
    retry_key: str | None
    fields: dict[str, Any]
    agent: Agent | None = None
    schedule: Schedule | None = None
    if_match: Version | str | None = None
    """Text is a malformed header."""

    @property
    def meaning(self):
        return self._replace(api_key=None, retry_key=None)


@dataclass
class Receipt:
    request: Request
    at_sec: int
    resource: Resource
    answer: Any = None


def live(resources):
    return [resource for resource in resources if not resource.is_deleted]


class Model:
    def __init__(self, now_sec):
        self.now_sec = now_sec
        self.agents = []
        self.revoked_keys = set()
        self.gate_is_open = True
        self._receipts = {}

    def handle(self, request):
        """The receipt, and whether this is a replay of it. Raises `Refused`."""
        route = ROUTES[request.action]
        _refuse_if(request.api_key in self.revoked_keys, 401, "unauthorized")
        is_gone = any(each and each.is_deleted for each in (request.agent, request.schedule))
        _refuse_if(is_gone and route.method != "DELETE", 404, "not_found")
        if route.etag_kind:
            _refuse_if(request.if_match is None, 428, "configuration_revision_required")
            _refuse_if(isinstance(request.if_match, str), 400, "configuration_revision_invalid")
        _refuse_if(route.is_gated and not request.retry_key, 400, "idempotency_key_required")

        receipt = self._receipts.get((request.api_key, request.retry_key))
        if receipt and self.now_sec < receipt.at_sec + RECEIPTS_KEPT_SEC:
            _refuse_if(receipt.request.meaning != request.meaning, 409, "idempotency_key_conflict")
            _refuse_if(not request.agent and receipt.resource.is_deleted, 404, "not_found")
            return receipt, True

        _refuse_if(is_gone, 404, "not_found")
        _refuse_if(route.is_gated and not self.gate_is_open, 503, "configuration_unavailable")
        if route.etag_kind:
            current = version_of(route.etag_kind, request.schedule or request.agent)
            _refuse_if(request.if_match != current, 412, "configuration_revision_conflict")
        receipt = Receipt(request, self.now_sec, self._apply(request))
        if request.retry_key:
            self._receipts[request.api_key, request.retry_key] = receipt
        return receipt, False

    def wait(self, duration_sec):
        """The worker looks once, at the end, so what has fallen due is claimed once."""
        before_sec, self.now_sec = self.now_sec, self.now_sec + duration_sec
        for agent in self.agents:
            for schedule in live(agent.schedules) if agent.is_running else ():
                if (schedule.next_sec(before_sec) or self.now_sec + 1) <= self.now_sec:
                    schedule.revision += 1
                    schedule.anchor_sec = schedule.fired_sec = self.now_sec
                    schedule.fields["enabled"] = schedule.fields["timing"].at_sec is None

    def reset(self, agent):
        for schedule in live(agent.schedules) if agent.fields["is_halted"] else ():
            schedule.revision += 1
            if (schedule.fields["timing"].at_sec or self.now_sec + 1) <= self.now_sec:
                schedule.fields["enabled"] = False
        agent.update({"is_halted": False})

    def _apply(self, request):
        action, agent, schedule = request.action, request.agent, request.schedule
        fields = _IMPLIED_FIELDS.get(action, request.fields)
        if action.startswith("delete"):
            (schedule or agent).is_deleted = True
        elif action == "create_schedule":
            keys = [other.fields["schedule_key"] for other in live(agent.schedules)]
            _refuse_if(fields["schedule_key"] in keys, 409, "schedule_key_exists")
            schedule = Schedule({"enabled": False, "instruction": "", "timing": None}, revision=0)
            self._update_schedule(schedule, {"enabled": True, **fields})
            agent.schedules.append(schedule)
        elif schedule:
            self._update_schedule(schedule, fields)
        else:
            _refuse_if(action == "configure" and agent.fields["is_active"], 409, "invalid_state")
            names = [other.fields["name"] for other in live(self.agents) if other is not agent]
            _refuse_if(fields.get("name") in names, 409, "agent_name_exists")
            if action == "create_agent":
                agent = Agent({"charter": "", "is_halted": False, **fields})
                self.agents.append(agent)
            agent.update(fields)
        return schedule or agent

    def _update_schedule(self, schedule, fields):
        before, after = schedule.fields, schedule.fields | fields
        if after["enabled"] and (after["timing"] != before["timing"] or not before["enabled"]):
            at_sec = after["timing"].at_sec
            _refuse_if(at_sec and at_sec < self.now_sec + TIMER_LEAD_SEC, 400, "invalid_request")
            schedule.anchor_sec = self.now_sec
        schedule.update(fields)


def version_of(kind, resource):
    return Version(kind, resource, resource.revision)


def _refuse_if(condition, status, code):
    if condition:
        raise Refused(status, code)
