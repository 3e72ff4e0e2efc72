"""The steps that bring one agent's named schedules into line."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from agentcron.core.agents.limits import Usage
from agentcron.core.agents.schedules import CHECK_IN_KEY
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.schedule import same_timing
from agentcron.entrypoints.apply.budget import Budget, growth, usage
from agentcron.entrypoints.apply.declared import (
    OPTION_DEFAULTS,
    DeclaredSchedule,
    declared_schedule,
)
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.forecasts import check_has_occurrence, schedule_forecast
from agentcron.entrypoints.apply.steps import Step, WhyKept
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.errors import (
    ConfigurationRevisionConflict,
    NotFound,
    ScheduleKeyExists,
)
from agentcron.entrypoints.client.keyed import REREADS
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule


def schedule_steps(
    declared: list[DeclaredSchedule],
    existing: list[NamedSchedule],
    budget: Budget,
    why_kept: WhyKept,
) -> Iterator[Step]:
    by_key = {schedule["schedule_key"]: schedule for schedule in existing}
    for entry in declared:
        with about(_subject(entry.key)):
            found = by_key.pop(entry.key, None)
            wanted = entry.resolved(found["run_at"] if found else None, budget.now_ms)
            step = _change(wanted, found, budget) if found else _creation(wanted, budget)
        yield step
    by_key.pop(CHECK_IN_KEY, None)
    for key, stray in by_key.items():
        why = why_kept("schedules", key)
        yield Step("note", _subject(key), why) if why else _removal(stray, budget)


def with_room_made(
    steps: list[Step], existing: list[NamedSchedule], budget: Budget, count: int
) -> list[Step]:
    """`steps`, and the removal of up to `count` spent timers, oldest first.

    The service would do that by itself, but might pick one in the file, which would be set again.
    """
    handled = {step.subject for step in steps if step.verb != "note"}
    spent = [it for it in existing if _is_spent(it) and _subject(it["schedule_key"]) not in handled]
    spent.sort(key=lambda timer: timer["last_fired_at"] or "")
    removals = [_removal(timer, budget, "it has fired, and makes room") for timer in spent[:count]]
    removed = {step.subject for step in removals}
    return [*(step for step in steps if step.subject not in removed), *removals]


def _is_spent(found: NamedSchedule) -> bool:
    """Whether it is a timer that has fired. A loop that is off may only be paused."""
    return _has_fired(found) and not (found["enabled"] or found.get("steerable"))


def _has_fired(found: NamedSchedule) -> bool:
    return found["run_at"] is not None and (found["last_fired_at"] or "") >= found["run_at"]


def _removal(found: NamedSchedule, budget: Budget, why: str = "") -> Step:
    return Step(
        "remove",
        _subject(found["schedule_key"]),
        why,
        write=partial(_delete, found["id"]),
        growth=growth(usage_now(found, budget), Usage()),
        needs_gate=True,
    )


def usage_now(found: NamedSchedule, budget: Budget) -> Usage:
    timing = declared_schedule(found["schedule_key"], found, budget.now_ms).timing
    return usage(timing, found["enabled"])


def _creation(wanted: DeclaredSchedule, budget: Budget) -> Step:
    refuse_ambiguous(wanted.timing, "expression")
    if enabled := wanted.fields["enabled"]:
        budget.check_can_arm(wanted.timing)
        check_has_occurrence(wanted, None, budget.now_ms)
    return Step(
        "create",
        _subject(wanted.key),
        write=partial(_create, wanted, budget),
        growth=usage(wanted.timing, enabled),
        forecast=schedule_forecast(wanted, None, budget.now_ms) if enabled else ["disabled"],
        needs_gate=True,
    )


def _change(wanted: DeclaredSchedule, found: NamedSchedule, budget: Budget) -> Step:
    current = declared_schedule(wanted.key, found, budget.now_ms).timing
    refuse_ambiguous(wanted.timing, "expression", current)
    changes = _differences(wanted, found, budget)
    enabled = changes.get("enabled", found["enabled"])
    if enabled and changes.keys() & {"enabled", "run_at"}:
        budget.check_can_arm(wanted.timing)
    is_retimed = "enabled" in changes or not same_timing(wanted.timing, current)
    # A loop that waits for its next directive needs no occurrence.
    is_rebounded = changes.keys() & {"starts_at", "ends_at"} and not wanted.fields["steerable"]
    if enabled and (is_retimed or is_rebounded):
        check_has_occurrence(wanted, found, budget.now_ms)
    why_off = "its time has passed" if wanted.fields["enabled"] else "disabled"
    upcoming = schedule_forecast(wanted, found, budget.now_ms) if enabled else [why_off]
    if not changes:
        return Step("keep", _subject(wanted.key), forecast=upcoming)
    return Step(
        "change",
        _subject(wanted.key),
        ", ".join(changes),
        write=partial(_update, wanted, found["id"], budget),
        growth=growth(usage_now(found, budget), usage(wanted.timing, enabled)),
        forecast=upcoming,
        needs_gate=True,
    )


def _differences(wanted: DeclaredSchedule, found: NamedSchedule, budget: Budget) -> dict[str, Any]:
    shown: Mapping[str, Any] = {**OPTION_DEFAULTS, "watch": None, **found}
    wanted = wanted.resolved(found["run_at"], budget.now_ms)
    changes = {name: value for name, value in wanted.fields.items() if shown[name] != value}
    # Firing disables a timer. That is no drift from the file, and must never be undone.
    is_enabling = found["run_at"] and "run_at" not in changes and changes.get("enabled")
    if is_enabling and (_has_fired(found) or budget.is_too_late(wanted.timing)):
        del changes["enabled"]
    return changes


def _create(wanted: DeclaredSchedule, budget: Budget, agent: Agent) -> None:
    given = {name: value for name, value in wanted.fields.items() if value is not None}
    try:
        agent.create_schedule(wanted.key, **wanted.request(given))
    except ScheduleKeyExists as exists:
        _update(wanted, exists.details["schedule_id"], budget, agent)


def _update(wanted: DeclaredSchedule, schedule_id: str, budget: Budget, agent: Agent) -> None:
    """Change the schedule to match the file.

    It may have fired since the plan was made, so the difference is worked out at each read.
    """
    schedule = agent.schedule(schedule_id)
    for _ in range(REREADS):
        with suppress(ConfigurationRevisionConflict):
            if changes := _differences(wanted, schedule.get(), budget):
                schedule.update(etag=schedule.etag, **wanted.request(changes))
            return
    raise CannotApply("Something else keeps changing it. Stop that, and run this again.")


def _delete(schedule_id: str, agent: Agent) -> None:
    with suppress(NotFound):
        agent.schedule(schedule_id).delete()


def _subject(key: str) -> str:
    return f"schedule {key!r}"
