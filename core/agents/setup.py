"""Creating an agent, configuring it, and starting and stopping it."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.access.authority import ORGANIZATIONS, Caller, team_workspace
from agentcron.core.access.workspaces import Workspace, WorkspaceType
from agentcron.core.agents import schedules
from agentcron.core.agents.agent import Agent, Configuration
from agentcron.core.agents.agent_repository import (
    all_jobs,
    claim_name,
    own_job,
    save_agent,
    set_configuration,
)
from agentcron.core.agents.limits import check_limits, usage_of
from agentcron.core.base.errors import Refusal, invalid, invalid_state
from agentcron.core.base.identifiers import new_uuid
from agentcron.core.base.instants import DAY_MS, format_instant
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.management.rescheduling import reschedule
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import parse_expression
from agentcron.core.schedules.schedule import Never, Once, Schedule, same_timing
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction

CHECK_IN_AFTER_MS = DAY_MS
INITIAL_WAIT_MS = DAY_MS
"""How long an agent's initial processing waits for somewhere to go."""
# Far enough short of the end of the calendar for any start that we will see.
LONGEST_PRIMARY_INTERVAL_DAYS = 1_000_000


def create_agent(
    tx: Transaction, caller: Caller, workspace: Workspace, fields: Mapping[str, Any]
) -> Agent:
    organization = workspace.organization_id and tx.get(ORGANIZATIONS, workspace.organization_id)
    configuration = Configuration(
        workspace=workspace,
        halted_with_organization=bool(organization and organization.halted),
        **_stored(tx, fields, None),
    )
    agent_id = new_uuid(tx.random)
    job = schedules.new_owned_job(tx, agent_id, configuration)
    agent = Agent(
        id=agent_id,
        job_id=job.id,
        owner_id=caller.holder.id,
        configuration=configuration,
        created_at_ms=tx.now_ms,
        updated_at_ms=tx.now_ms,
    )
    _set_primary(tx, agent, job)
    claim_name(tx, agent_id, configuration)
    if configuration.is_running and job.owner:
        job.owner.initial_due_at_ms = tx.now_ms + INITIAL_WAIT_MS
    save_job(tx, job)
    save_agent(tx, agent)
    if configuration.is_active:
        check_in = {
            "schedule_key": schedules.CHECK_IN_KEY,
            "name": "First check-in",
            "instruction": "Review your first day's work against your charter.",
            "run_at": format_instant(tx.now_ms + CHECK_IN_AFTER_MS),
        }
        schedules.create_schedule(tx, agent, check_in)
    return agent


def update_agent(tx: Transaction, agent: Agent, fields: Mapping[str, Any]) -> None:
    """Change any of the configuration, and bring the agent's jobs into line with it."""
    before = agent.configuration
    set_configuration(tx, agent, replace(before, **_stored(tx, fields, before)))
    after = agent.configuration
    if after.schedule != before.schedule:
        job = own_job(tx, agent)
        _set_primary(tx, agent, job)
        save_job(tx, job)
    is_fenced = after.workspace != before.workspace or (before.is_halted and not after.is_halted)
    is_stopped_dead = after.deleted or (after.is_halted and not before.is_halted)
    if not (is_fenced or is_stopped_dead or after.is_running != before.is_running):
        return
    cause = "deleted" if after.deleted else "halted" if after.is_halted else "deactivated"
    for job in all_jobs(tx, agent):
        if is_fenced:
            _fence(tx, job)
        if after.is_running:
            lifecycle.unsuspend(tx, job)
        else:
            lifecycle.suspend(tx, job, f"agent_{cause}", cancel_runs=is_stopped_dead)
        if after.deleted:
            lifecycle.delete(tx, job, "agent_deleted")
        save_job(tx, job)


def configure(tx: Transaction, agent: Agent, fields: Mapping[str, Any]) -> None:
    _require_inactive(agent)
    update_agent(tx, agent, fields)


def move(tx: Transaction, agent: Agent, destination: Workspace) -> None:
    _require_inactive(agent)
    source = agent.workspace
    if destination == source:
        return
    if agent.used or any(job.progress.has_had_runs for job in all_jobs(tx, agent)):
        raise invalid_state(
            "An agent that has had work, an OpenAPI binding or a credential cannot move, as they "
            "would go with it. Create a new one in that workspace."
        )
    if source.type == "team" and destination.type != "team":
        raise invalid_state("A Team's agent cannot move to a private workspace.")
    update_agent(tx, agent, {"workspace": destination})


def find_workspace(
    tx: Transaction, caller: Caller, kind: WorkspaceType, team_id: str | None
) -> Workspace:
    if (kind == "team") != (team_id is not None):
        raise invalid("team_id", "Give team_id when workspace_type is team, and only then.")
    if team_id is not None and (team := caller.team(tx, team_id.lower())):
        return team_workspace(team)
    if kind != caller.home.type:
        raise Refusal(
            "not_found", "This key reaches no such workspace. See GET /api/v1/setup/workspaces/."
        )
    return caller.home


def tidied(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, with look-alike names made equal and a blank schedule made None."""
    tidy = dict(fields)
    if "name" in tidy:
        tidy["name"] = unicodedata.normalize("NFC", tidy["name"].strip())
        if not tidy["name"]:
            raise invalid("name", "name cannot be blank.")
    if "schedule" in tidy:
        tidy["schedule"] = (tidy["schedule"] or "").strip() or None
    return tidy


def parse_primary(expression: str | None, now_ms: int) -> Schedule:
    if expression is None:
        return Never()
    return parse_expression(
        expression,
        "UTC",
        dialect="named",
        now_ms=now_ms,
        field="schedule",
        zone_field="schedule",
        longest_every_days=LONGEST_PRIMARY_INTERVAL_DAYS,
    )


def _stored(
    tx: Transaction, fields: Mapping[str, Any], current: Configuration | None
) -> dict[str, Any]:
    """A request's fields, as a `Configuration` holds them."""
    stored = tidied(fields)
    if "charter" in stored:
        stored["charter"] = seal_text(tx, stored["charter"], current.charter if current else None)
    return stored


def _fence(tx: Transaction, job: Job) -> None:
    """Void every ETag and plan from before, and make sure that nothing overdue fires."""
    job.progress.next_run_at_ms = None
    if job.named and job.status != "deleted":
        job.mark_revised(tx.now_ms)
        if isinstance(job.spec.schedule, Once) and job.timing.next_after(tx.now_ms) is None:
            job.named.enabled = False


def _set_primary(tx: Transaction, agent: Agent, job: Job) -> None:
    schedule, before = parse_primary(agent.configuration.schedule, tx.now_ms), usage_of(job)
    if not same_timing(schedule, job.spec.schedule):
        refuse_ambiguous(schedule, "schedule")
        reschedule(tx, job, schedule, job.spec.options)
        if usage_of(job).schedules > before.schedules:
            schedules.make_room(tx, agent)
        check_limits(tx, agent, job, before)


def _require_inactive(agent: Agent) -> None:
    if agent.configuration.is_active:
        raise invalid_state(
            "This route is for inactive agents. Deactivate it, or PATCH the agent itself."
        )
