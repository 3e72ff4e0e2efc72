"""What a schedule will do, for a caller to check before saving it."""

from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.schedule import HORIZON_DAYS, Cron, Interval, Rule, Schedule, zone_of
from agentcron.core.schedules.surprises import surprises
from agentcron.core.schedules.timing import Timing
from agentcron.core.schedules.zones import canonical_zone, local_time

_QUIET_SPAN_MS = 5 * HORIZON_DAYS * DAY_MS
"""How far a preview follows quiet hours, which may rule out years of occurrences one by one."""


class Occurrence(NamedTuple):
    at_ms: int
    local: str


class Preview(NamedTuple):
    occurrences: list[Occurrence]
    description: str
    runs_per_day: float
    """The long-run average, to four significant digits."""
    warnings: list[str]


def preview(
    timing: Schedule | Timing, *, after_ms: int, count: int, timezone: str | None = None
) -> Preview:
    """`timezone` is that of the local times, for a schedule that keeps no zone of its own."""
    schedule = timing.schedule if isinstance(timing, Timing) else timing
    quiet = timing.quiet if isinstance(timing, Timing) else None
    zone = canonical_zone(zone_of(schedule) or timezone or "UTC", "timezone")
    occurrences: list[Occurrence] = []
    at_ms = after_ms
    while len(occurrences) < count and (next_ms := timing.next_after(at_ms)) is not None:
        at_ms = next_ms
        precision = "milliseconds" if at_ms % SECOND_MS else "seconds"
        occurrences.append(Occurrence(at_ms, local_time(zone, at_ms).isoformat(timespec=precision)))
        if quiet and at_ms > after_ms + _QUIET_SPAN_MS:
            break
    return Preview(
        occurrences=occurrences,
        description=describe(schedule, quiet),
        runs_per_day=float(f"{_average_runs_per_day(schedule, quiet, after_ms):.4g}"),
        warnings=list(surprises(schedule, after_ms)) if isinstance(schedule, Cron | Rule) else [],
    )


def _average_runs_per_day(schedule: Schedule, quiet: Quiet | None, after_ms: int) -> float:
    days = HORIZON_DAYS // 7 * 7  # Whole weeks, so that no weekday weighs more.
    if quiet and isinstance(schedule, Cron | Rule | Interval):
        if isinstance(schedule, Rule):
            schedule = replace(schedule, starts_at_ms=None, ends_at_ms=None)
        return quiet.stretch(schedule, after_ms, after_ms + days * DAY_MS, 0).size / days
    if isinstance(schedule, Interval):
        return DAY_MS / (schedule.interval_sec * SECOND_MS)
    if isinstance(schedule, Cron | Rule):
        pattern, today = schedule.pattern, local_time(schedule.timezone, after_ms).date()
        return sum(len(pattern.times_on(today + timedelta(ahead))) for ahead in range(days)) / days
    return 0
