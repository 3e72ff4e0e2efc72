"""When a schedule will fire once the file is applied."""

from agentcron.core.base.instants import SECOND_MS, parse_instant
from agentcron.core.jobs.options import no_occurrence, read_options
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import Interval, Never, Once, Schedule, same_timing
from agentcron.core.schedules.timing import Timing
from agentcron.entrypoints.apply.declared import DeclaredSchedule, declared_schedule
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule

OCCURRENCES_SHOWN = 3


def forecast(timing: Schedule | Timing, after_ms: int) -> list[str]:
    if isinstance(timing, Never):
        return []
    shown = preview(timing, after_ms=after_ms, count=OCCURRENCES_SHOWN)
    upcoming = ", ".join(occurrence.local for occurrence in shown.occurrences)
    schedule = timing.schedule if isinstance(timing, Timing) else timing
    why_none = "overdue" if isinstance(schedule, Once) else "none, as ends_at comes first"
    warnings = [f"warning: {warning}" for warning in shown.warnings]
    return [shown.description, f"next: {upcoming or why_none}", *warnings]


def schedule_forecast(
    wanted: DeclaredSchedule, found: NamedSchedule | None, now_ms: int
) -> list[str]:
    return forecast(_bounded(wanted, found, now_ms), now_ms)


def check_has_occurrence(
    wanted: DeclaredSchedule, found: NamedSchedule | None, now_ms: int
) -> None:
    """Refuse a schedule that would never fire, as the service would."""
    after_ms = 0 if isinstance(wanted.timing, Once) else now_ms
    if _bounded(wanted, found, now_ms).next_after(after_ms) is None:
        raise no_occurrence()


def _bounded(wanted: DeclaredSchedule, found: NamedSchedule | None, now_ms: int) -> Timing:
    """The schedule within its starts_at and ends_at.

    It leaves out the jitter, which comes from an id that only the service knows.
    """
    schedule, options, steered_at_ms = wanted.timing, read_options(wanted.fields), None
    if isinstance(schedule, Interval):
        schedule = schedule.started_at(now_ms - now_ms % SECOND_MS)
    if found and found["next_run_at"]:
        current = declared_schedule(wanted.key, found, now_ms)
        next_ms = parse_instant(found["next_run_at"], "next_run_at")
        is_same = same_timing(schedule, current.timing)
        if is_same and isinstance(schedule, Once) and current.fields["steerable"]:
            steered_at_ms = max(next_ms, options.starts_at_ms or 0)  # A reply may have set it.
        keeps_start = current.fields["starts_at"] in (None, wanted.fields["starts_at"])
        if is_same and isinstance(schedule, Interval) and keeps_start:
            schedule = schedule.started_at(next_ms - schedule.interval_sec * SECOND_MS)
    return Timing(schedule, 0, options.starts_at_ms, options.ends_at_ms, steered_at_ms)
