"""Creating, changing and deleting named schedules. Each is known to its agent by a key."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from agentcron.core.agents import watch_fields
from agentcron.core.agents.agent import (
    PAST_SCHEDULES,
    Agent,
    Configuration,
    PastSchedule,
    ScheduleEntry,
)
from agentcron.core.agents.agent_repository import load_jobs, save_agent
from agentcron.core.agents.limits import Usage, check_limits, usage_of
from agentcron.core.agents.owner import PRIMARY_KEY
from agentcron.core.agents.timing_fields import read_timing, starting_now
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_uuid, new_id, new_uuid
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.options import no_occurrence, read_options
from agentcron.core.jobs.ownership import Named, Ownership
from agentcron.core.jobs.settings import DEFAULTS, read_settings
from agentcron.core.jobs.spec import Spec
from agentcron.core.management.rescheduling import reschedule
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.schedule import Never, Once, same_timing
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.changes import cancel_checks

KEY_PATTERN = "[a-z0-9][a-z0-9_-]{0,63}"
CHECK_IN_KEY = "onboarding_checkin"
REMEMBERED_DELETIONS = 100

Kind = Literal["recurring", "once"]


def new_owned_job(tx: Transaction, agent_id: str, configuration: Configuration) -> Job:
    return Job(
        id=new_id("job", tx.now_ms, tx.random),
        status="active",
        created_at_ms=tx.now_ms,
        updated_at_ms=tx.now_ms,
        spec=Spec(schedule=Never(), settings=DEFAULTS),
        owner=Ownership(agent_id, suspended=not configuration.is_running),
    )


def named_of(job: Job) -> Named:
    assert job.named
    return job.named


def list_schedules(tx: Transaction, agent: Agent) -> list[Job]:
    jobs = tx.peek(JOBS, [entry.job_id for entry in agent.live_schedules])
    return sorted(jobs, key=lambda job: named_of(job).key)


def find_schedule(
    tx: Transaction, agent: Agent, schedule_id: str, *, even_deleted: bool = False
) -> Job:
    entries = agent.schedules if even_deleted else agent.live_schedules
    for job in load_jobs(tx, (e.job_id for e in entries if e.id == schedule_id.lower())):
        return job
    is_known = even_deleted and is_uuid(schedule_id)
    past = tx.get(PAST_SCHEDULES, schedule_id.lower(), agent.id) if is_known else None
    for job in load_jobs(tx, [past.job_id] if past else []):
        return job
    raise no_such_schedule()


def no_such_schedule() -> Refusal:
    return Refusal("not_found", "This agent has no schedule with that id.")


def schedule_by_key(tx: Transaction, agent: Agent, key: str) -> Job | None:
    found = [job.id for job in list_schedules(tx, agent) if named_of(job).key == key]
    return load_jobs(tx, found)[0] if found else None


def check_key(key: str) -> None:
    if key == PRIMARY_KEY:
        raise invalid("schedule_key", "The key 'primary' is reserved for the agent's own schedule.")
    if not re.fullmatch(KEY_PATTERN, key):
        raise invalid(
            "schedule_key",
            "schedule_key must be up to 64 lower-case letters, digits, _ and -, starting with a "
            "letter or digit.",
        )


def create_schedule(tx: Transaction, agent: Agent, fields: Mapping[str, Any]) -> Job:
    key = fields["schedule_key"]
    check_key(key)
    if existing := schedule_by_key(tx, agent, key):
        raise Refusal(
            "schedule_key_exists",
            "This agent has a schedule with that key. PATCH it to change it.",
            field="schedule_key",
            schedule_id=named_of(existing).id,
        )
    job = new_owned_job(tx, agent.id, agent.configuration)
    blank = Named(new_uuid(tx.random), key, key, None, None, "UTC", enabled=False, revision=0)
    job.named = blank
    agent.schedules.append(ScheduleEntry(blank.id, job.id))
    update_schedule(tx, agent, job, {"enabled": True, **fields})
    return job


def update_schedule(tx: Transaction, agent: Agent, job: Job, fields: Mapping[str, Any]) -> None:
    """Apply the fields given. If they change nothing, nothing is written."""
    current, spec, before = named_of(job), job.spec, usage_of(job)
    wanted = replace(
        current, **{name: fields[name] for name in ("name", "enabled") if name in fields}
    )
    if "instruction" in fields:
        wanted.instruction = seal_text(tx, fields["instruction"], current.instruction)
    watch = watch_fields.read_watch(tx, job, fields["watch"]) if "watch" in fields else job.watch
    schedule = read_timing(wanted, spec.schedule, fields, tx.now_ms)
    refuse_ambiguous(schedule, "expression", spec.schedule)
    options, settings = read_options(fields, spec.options), read_settings(fields, spec.settings)
    retimed = not same_timing(schedule, spec.schedule)
    is_same = (wanted, watch, options, settings) == (
        current,
        job.watch,
        spec.options,
        spec.settings,
    )
    if is_same and not retimed:
        return
    # A loop is paused and resumed where it stands. Any other timer needs a fresh time.
    keeps_its_place = spec.is_loop and options.steerable and not retimed
    resumes = wanted.enabled and not current.enabled and keeps_its_place and job.is_unfinished
    if wanted.enabled and (retimed or not current.enabled) and not resumes:
        schedule = starting_now(tx, job, schedule, fields.get("delay_sec"))
        retimed = True
    is_rebounded = options.bounds != spec.options.bounds
    if not wanted.enabled:
        lifecycle.disarm(tx, job, "schedule_disabled", keeps_timer=keeps_its_place)
    wanted.stopped_by_reply &= not (wanted.enabled or retimed)
    job.named, spec.settings = wanted, settings
    reschedule(tx, job, schedule, options, afresh=retimed)
    lifecycle.arm(tx, job)
    must_fire = retimed or (is_rebounded and not job.awaits_directive and not resumes)
    is_left_idle = fields.get("enabled", current.enabled) and not job.intended_next_ms(tx.now_ms)
    if watch is not job.watch:
        job.watch = watch
        cancel_checks(tx, job)
    job.progress.edit_count += 1
    job.mark_revised(tx.now_ms)
    is_new = current.revision == 0
    if is_new:
        make_room(tx, agent)
    check_limits(tx, agent, job, Usage() if is_new else before)
    if must_fire and is_left_idle:
        raise no_occurrence()
    save_job(tx, job)
    save_agent(tx, agent)


def delete_schedule(tx: Transaction, agent: Agent, job: Job) -> None:
    """Delete the schedule, and remember it for as long as its runs are kept."""
    lifecycle.delete_named(tx, job)
    agent.used |= job.progress.has_had_runs
    remembered = [
        e for e in agent.schedules if (e.deleted_at_ms or 0) > tx.now_ms - tx.policy.retention_ms
    ]
    remembered.append(ScheduleEntry(named_of(job).id, job.id, deleted_at_ms=tx.now_ms))
    others = [entry for entry in agent.live_schedules if entry.job_id != job.id]
    agent.schedules = others + remembered[-REMEMBERED_DELETIONS:]
    for entry in remembered[:-REMEMBERED_DELETIONS]:
        past = PastSchedule(entry.job_id, (entry.deleted_at_ms or 0) + tx.policy.retention_ms)
        tx.put(PAST_SCHEDULES, entry.id, past, scope=agent.id)
    save_job(tx, job)
    save_agent(tx, agent)


def make_room(tx: Transaction, agent: Agent) -> None:
    """If the agent is over its limit of schedules, delete the timers that fired longest ago."""
    excess = (
        len(agent.live_schedules) + bool(agent.configuration.schedule) - tx.policy.max_schedules
    )
    if excess > 0:
        spent = [job for job in list_schedules(tx, agent) if _is_spent(job)]
        spent.sort(key=lambda job: job.progress.last_occurrence_ms)
        # Read again, so that one that is armed meanwhile makes the commit fail.
        for job in load_jobs(tx, [job.id for job in spent[:excess]]):
            delete_schedule(tx, agent, job)


def needs_a_new_time(job: Job, now_ms: int) -> bool:
    """Whether it is a timer that only a new run_at can enable."""
    is_past = isinstance(job.spec.schedule, Once) and job.timing.next_after(now_ms) is None
    return is_past and not (job.spec.is_loop and job.is_unfinished)


def _is_spent(job: Job) -> bool:
    """Whether it is a timer that has fired, and has nothing more to do."""
    is_done = named_of(job).stopped_by_reply or not job.is_unfinished
    return (
        isinstance(job.spec.schedule, Once)
        and is_done
        and not (job.is_enabled or job.progress.runs)
    )
