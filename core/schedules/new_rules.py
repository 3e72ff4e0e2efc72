"""What phrases and RRULEs share: where a new rule begins, and that it must occur."""

from datetime import datetime

from msgspec.structs import replace

from agentcron.core.base.instants import DAY_MS, checked_instant, from_datetime
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.recurrence import DAY_MINUTES, UNIT_MINUTES, Recurrence
from agentcron.core.schedules.schedule import HORIZON_DAYS, Cron, Rule, Schedule
from agentcron.core.schedules.zones import clock_changes, load_zone, local_time


def first_instant_ms(local: datetime, zone: str, field: str) -> int:
    """When the zone's clocks first reach a local time. For one that they skip, that is the jump."""
    at_ms = checked_instant(local.replace(tzinfo=load_zone(zone)), field)
    earlier_ms = from_datetime(local.replace(tzinfo=load_zone(zone), fold=1))
    if earlier_ms < at_ms:
        return next(clock_changes(zone, earlier_ms, at_ms + 1)).at_ms
    return at_ms


def counted_from(recurrence: Recurrence, local: datetime) -> Recurrence:
    """The recurrence with its interval counted from the period that holds a local time."""
    if recurrence.interval * UNIT_MINUTES[recurrence.unit] > HORIZON_DAYS * DAY_MINUTES:
        raise BadExpression(f"has an interval of more than {HORIZON_DAYS:,} days: shorten it.")
    period = recurrence.period(local.date(), local.hour * 60 + local.minute)
    return replace(recurrence, phase=period % recurrence.interval)


def beginning_soonest(rule: Rule, now_ms: int, current: Schedule | None) -> Rule:
    """The rule with its interval counted from its first matching day.

    If only the times of day differ from the `current` rule, a fortnight stays in its weeks.
    """
    wanted = rule.recurrence
    if isinstance(current, Rule) and rule.starts_at_ms is None:
        held = current.recurrence
        kept = replace(wanted, phase=held.phase)
        if replace(kept, times=held.times, keeps_pace=held.keeps_pace) == held:
            return replace(rule, recurrence=kept)
    first_ms = replace(rule, recurrence=replace(wanted, interval=1, phase=0)).next_after(now_ms)
    first = local_time(rule.timezone, first_ms or now_ms)
    return replace(rule, recurrence=counted_from(wanted, first))


def moved_to_zone(rule: Rule, zone: str, field: str) -> Rule:
    """The rule with the same days and times on another zone's clocks."""

    def moved_ms(at_ms: int | None) -> int | None:
        if at_ms is None:
            return None
        return first_instant_ms(local_time(rule.timezone, at_ms).replace(tzinfo=None), zone, field)

    starts_at_ms, ends_at_ms = moved_ms(rule.starts_at_ms), moved_ms(rule.ends_at_ms)
    return replace(rule, timezone=zone, starts_at_ms=starts_at_ms, ends_at_ms=ends_at_ms)


def refuse_if_never(schedule: Cron | Rule, now_ms: int) -> None:
    next_ms = schedule.next_after(now_ms)
    if next_ms is not None and next_ms <= now_ms + HORIZON_DAYS * DAY_MS:
        return
    if isinstance(schedule, Rule) and replace(schedule, ends_at_ms=None).next_after(now_ms):
        advice = "Move its start or its end."
    else:
        advice = "Choose days and times that can fall together."
    raise BadExpression(f"has no occurrence in the next {HORIZON_DAYS:,} days. {advice}")
