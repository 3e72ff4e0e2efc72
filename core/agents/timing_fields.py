"""Reads the timing fields of a request for a named schedule."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import SECOND_MS, format_instant, parse_instant, read_datetime
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.ownership import Named
from agentcron.core.schedules.local_times import in_zone
from agentcron.core.schedules.parsing import parse_expression
from agentcron.core.schedules.schedule import Once, Schedule
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.storage.transaction import Transaction


def read_timing(
    named: Named, current: Schedule, fields: Mapping[str, Any], now_ms: int
) -> Schedule:
    """The schedule that `fields` ask for. Sets the expression and the zone on `named`."""
    if (delay_sec := fields.get("delay_sec")) is not None:
        if fields.get("run_at") is not None:
            raise invalid("delay_sec", "Give only one of run_at and delay_sec.")
        # Rounded up, since a timer is in whole seconds and never fires early.
        fields = {**fields, "run_at": format_instant(now_ms + (delay_sec + 1) * SECOND_MS - 1)}
    expression, run_at = fields.get("expression"), fields.get("run_at")
    was_once = isinstance(current, Once)
    kind = fields.get("kind") or (
        "once" if run_at or (was_once and not expression) else "recurring"
    )
    stray = "expression" if kind == "once" else "run_at"
    if fields.get(stray) is not None:
        raise invalid(stray, f"{stray} must be null when kind is {kind}.")
    previous = named.expression, named.timezone
    named.timezone = canonical_zone(fields.get("timezone", named.timezone), "timezone")
    if kind == "once":
        named.expression = None
        if run_at is not None:
            run_at_ms = _run_at_ms(run_at, named.timezone)
            return Once(run_at_ms - run_at_ms % SECOND_MS)
        if was_once and "run_at" not in fields:
            return current
        raise invalid("run_at", "run_at is required when kind is once.")
    named.expression = (fields.get("expression", named.expression) or "").strip()
    if not named.expression:
        raise invalid("expression", "Give an expression, or kind once with a run_at.")
    if (named.expression, named.timezone) == previous:
        return current
    return parse_expression(
        named.expression,
        named.timezone,
        dialect="named",
        now_ms=now_ms,
        field="expression",
        zone_field="timezone",
    )


def with_offset(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """The fields, with a local `run_at` given the offset of the `timezone` beside it.

    It is for tools and files. The published REST routes must refuse a local time.
    """
    run_at, timezone = fields.get("run_at"), fields.get("timezone")
    if run_at is None or timezone is None or read_datetime(run_at, "run_at").tzinfo:
        return fields
    moment = in_zone(run_at, canonical_zone(timezone, "timezone"), "run_at")
    return {**fields, "run_at": moment.isoformat()}


def starting_now(tx: Transaction, job: Job, schedule: Schedule, delay_sec: int | None) -> Schedule:
    """The schedule as if it began now. A timer that is not far enough ahead is refused."""
    if not isinstance(schedule, Once):
        return schedule.started_at(tx.now_ms - tx.now_ms % SECOND_MS)
    lead_sec = tx.policy.timer_lead_sec
    if delay_sec is not None and delay_sec < lead_sec:
        raise invalid("delay_sec", f"An enabled timer needs a delay_sec of at least {lead_sec}.")
    # The worker that claimed it may have a clock that is ahead of ours.
    if schedule.run_at_ms < max(
        tx.now_ms + lead_sec * SECOND_MS, job.progress.last_occurrence_ms + 1
    ):
        raise invalid(
            "run_at",
            f"An enabled timer needs a fresh run_at, at least {lead_sec} s ahead. It is "
            f"{format_instant(schedule.run_at_ms)}, and now is {format_instant(tx.now_ms)}.",
        )
    return schedule


def _run_at_ms(run_at: str, zone: str) -> int:
    # UTC is the default zone, so it does not show that the caller means UTC.
    if zone != "UTC" and read_datetime(run_at, "run_at").tzinfo is None:
        meant = in_zone(run_at, zone, "run_at").isoformat()
        raise invalid("run_at", f"run_at lacks an offset. For that time in {zone}, write {meant}.")
    return parse_instant(run_at, "run_at")
