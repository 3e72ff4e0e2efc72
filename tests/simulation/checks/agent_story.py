"""The history of agents' jobs, beside what their owners had asked for at each point."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from tests.simulation.checks.job_story import JobStory, Revision, job_stories
from tests.simulation.history import Call, Write

_EFFECTS = {
    "activate": {"is_active": True},
    "deactivate": {"is_active": False},
    "halt": {"is_halted": True},
    "reset": {"is_halted": False},
    "delete_agent": {"is_deleted": True},
}


class Standing(NamedTuple):
    """An agent's. All but `is_marked` follows from the calls that the store applied."""

    team: str | None = None
    is_active: bool = False
    is_halted: bool = False
    is_deleted: bool = False
    organization_is_halted: bool = False
    is_marked: bool = False
    """Its organization's halt has reached its own record."""
    awaits_fence: bool = False
    """It has been halted, either way, and not fenced since."""

    @property
    def is_held(self):
        return self.is_halted or self.is_marked

    @property
    def is_armed(self):
        return self.is_active and not self.is_held and not self.is_deleted

    @property
    def is_stopped_dead(self):
        return self.is_held or self.is_deleted or self.organization_is_halted


class Step(NamedTuple):
    """One write that bears on a job, whether or not it wrote the job."""

    call: Call | None
    """Set only if it asks for a change to this very job."""
    now_ms: int | None
    """By a client's clock. None for a worker's write."""
    before: Standing
    after: Standing
    fences: bool
    revision: Revision | None

    @property
    def kind(self):
        return self.call.kind if self.call else None

    @property
    def claims(self):
        new_runs = self.revision.new_runs if self.revision else ()
        return [run for run in new_runs if run["status"] != "missed"]


@dataclass
class ScheduleStory(JobStory):
    steps: list[Step] = ()


def schedule_stories(history):
    """One for each named schedule, and one for each agent's primary cadence."""
    stories = {s.job_id: ScheduleStory(**vars(s), steps=[]) for s in job_stories(history)}
    revisions = {job_id: iter(story.revisions) for job_id, story in stories.items()}
    standings, job_ids, newcomer = {}, defaultdict(list), Standing()
    for write in history.events:
        if not isinstance(write, Write):
            continue
        call, put = write.call, {record.key: record.body for record in write.change.put}
        details = call.details if call else {}
        if any(partition == "organizations" for partition, _ in put):
            newcomer = Standing(organization_is_halted=call.kind == "halt_organization")
        if call and call.kind in ("create_agent", "create_schedule"):
            standings.setdefault(details["agent_id"], newcomer)
            job_ids[details["agent_id"]].append(details["job_id"])
        for agent_id, before in standings.items():
            record = json.loads(put.get(("agents", agent_id), "null"))
            own_call = call if details.get("agent_id") == agent_id else None
            after, fences = _next_standing(before, own_call, record, newcomer)
            standings[agent_id] = after
            now_ms = call and (call.now_ms or (record and record["updated_at_ms"]))
            for job_id in job_ids[agent_id]:
                revision = next(revisions[job_id]) if ("jobs", job_id) in put else None
                aimed = call if details.get("job_id") == job_id else None
                if revision or aimed or after != before:
                    step = Step(aimed, now_ms, before, after, fences, revision)
                    stories[job_id].steps.append(step)
    return list(stories.values())


def _next_standing(before, call, record, newcomer):
    after = before._replace(organization_is_halted=newcomer.organization_is_halted)
    if call:
        team = call.details.get("team", before.team)
        after = after._replace(team=team, **_EFFECTS.get(call.kind, {}))
    if record:
        is_marked = record["configuration"]["halted_with_organization"]
        after = after._replace(is_marked=is_marked)
    fences = after.team != before.team or (before.is_held and not after.is_held)
    awaits_fence = after.is_stopped_dead or (before.awaits_fence and not fences)
    return after._replace(awaits_fence=awaits_fence), fences
