"""Reads `active_hours`, `skip_holidays` and `skip_dates` together with the schedule beside them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.base.errors import invalid
from agentcron.core.jobs.options import NO_OPTIONS, Options, read_options
from agentcron.core.schedules.active_hours import read_hours
from agentcron.core.schedules.days_off import DaysOff, read_dates, read_place
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.schedule import Dialect, Interval, Schedule, same_timing, zone_of
from agentcron.core.schedules.timing import Timing
from agentcron.core.schedules.zones import canonical_zone

QUIET_FIELDS = ("active_hours", "skip_holidays", "skip_dates")


def read_when(
    fields: Mapping[str, Any],
    now_ms: int,
    current: tuple[Schedule, Options] | None = None,
    *,
    is_edit: bool = False,
    dialect: Dialect = "job",
) -> tuple[Schedule, Options]:
    """A request's schedule and options. Only an edit keeps the `current` ones that it omits."""
    old_schedule, old_options = current or (None, NO_OPTIONS)
    kept = old_options if is_edit else NO_OPTIONS
    members = dict(fields.get("schedule", {}))
    zone = members.get("timezone")
    is_quiet = kept.quiet or any(map(fields.get, QUIET_FIELDS))
    if is_quiet and members.keys() & {"interval_sec", "delay_sec"}:
        members.pop("timezone", None)  # It is only for the quiet hours.
    schedule = old_schedule
    if schedule is None or "schedule" in fields:
        schedule = parse_schedule(**members, now_ms=now_ms, dialect=dialect, current=old_schedule)
    options = read_options(fields, kept)
    if not is_quiet:
        return schedule, options
    options = replace(options, quiet=_quiet(fields, zone_of(schedule) or zone, kept.quiet))
    if old_schedule is None or not same_timing(old_schedule, schedule):
        _require_occurrence(schedule, options, now_ms)
    elif options.bounds != old_options.bounds:  # An interval keeps its place.
        _require_occurrence(
            old_schedule if isinstance(schedule, Interval) else schedule, options, now_ms
        )
    return schedule, NO_OPTIONS if options == NO_OPTIONS else options


def quiet_fields(quiet: Quiet) -> dict[str, Any]:
    """Those in use, as a request would give them."""
    days_off = quiet.days_off or DaysOff()
    values = quiet.hours_text, days_off.place, days_off.date_texts
    return {name: value for name, value in zip(QUIET_FIELDS, values, strict=True) if value}


def _quiet(fields: Mapping[str, Any], zone: str | None, current: Quiet | None) -> Quiet | None:
    hours = current.active_hours if current else ()
    days_off = (current and current.days_off) or DaysOff()
    place, dates = days_off.place, days_off.dates
    if "active_hours" in fields:
        hours = read_hours(fields["active_hours"]) if fields["active_hours"] else ()
    if "skip_holidays" in fields:
        place = read_place(fields["skip_holidays"]) if fields["skip_holidays"] else None
    if "skip_dates" in fields:
        dates = read_dates(fields["skip_dates"] or ())
    if not (hours or place or dates):
        return None
    if not (zone := zone or (current.timezone if current else None)):
        raise invalid(
            "schedule.timezone",
            "This schedule has no time zone, and active_hours, skip_holidays and skip_dates need "
            "one. Give schedule.timezone, such as 'Europe/Berlin'.",
        )
    zone = canonical_zone(zone, "schedule.timezone")
    return Quiet(zone, hours, DaysOff(place, dates) if place or dates else None)


def _require_occurrence(schedule: Schedule, options: Options, now_ms: int) -> None:
    plain, quiet = (
        Timing(schedule, 0, options.starts_at_ms, options.ends_at_ms, None),
        options.quiet,
    )
    if quiet and plain.next_after(now_ms) and not plain._replace(quiet=quiet).next_after(now_ms):
        names = list(quiet_fields(quiet))
        advice = " The minute at which active_hours end is quiet." if quiet.active_hours else ""
        raise invalid(
            names[0],
            f"{' and '.join(names)} would leave no occurrence of: {describe(schedule)}.{advice}",
        )
