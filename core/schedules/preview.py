"""What a schedule will do, for a caller to check before saving it."""

from datetime import timedelta
from typing import NamedTuple

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.schedule import HORIZON_DAYS, Cron, Interval, Rule, Schedule, zone_of
from agentcron.core.schedules.surprises import surprises
from agentcron.core.schedules.timing import Timing
from agentcron.core.schedules.zones import canonical_zone, local_time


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
    zone = canonical_zone(zone_of(schedule) or timezone or "UTC", "timezone")
    occurrences: list[Occurrence] = []
    at_ms = after_ms
    while len(occurrences) < count and (next_ms := timing.next_after(at_ms)) is not None:
        at_ms = next_ms
        precision = "milliseconds" if at_ms % SECOND_MS else "seconds"
        occurrences.append(Occurrence(at_ms, local_time(zone, at_ms).isoformat(timespec=precision)))
    return Preview(
        occurrences=occurrences,
        description=describe(schedule),
        runs_per_day=float(f"{_average_runs_per_day(schedule, after_ms):.4g}"),
        warnings=list(surprises(schedule, after_ms)) if isinstance(schedule, Cron | Rule) else [],
    )


def _average_runs_per_day(schedule: Schedule, after_ms: int) -> float:
    if isinstance(schedule, Interval):
        return DAY_MS / (schedule.interval_sec * SECOND_MS)
    if isinstance(schedule, Cron | Rule):
        pattern, today = schedule.pattern, local_time(schedule.timezone, after_ms).date()
        days = HORIZON_DAYS // 7 * 7  # Whole weeks, so that no weekday weighs more.
        return sum(len(pattern.times_on(today + timedelta(ahead))) for ahead in range(days)) / days
    return 0
