"""From an RRULE to a schedule."""

from bisect import bisect_left
from datetime import datetime, time
from itertools import groupby

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, SECOND_MS, checked_instant
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.new_rules import (
    beginning_soonest,
    counted_from,
    first_instant_ms,
    moved_to_zone,
    refuse_if_never,
)
from agentcron.core.schedules.occurrences import batches
from agentcron.core.schedules.recurrence import (
    DAY_MINUTES,
    UNIT_MINUTES,
    Recurrence,
    at_positions,
)
from agentcron.core.schedules.rrule_text import RruleParts, split_rrule
from agentcron.core.schedules.schedule import Rule, Schedule
from agentcron.core.schedules.zones import canonical_zone, local_time

_FIELD = "schedule.rrule"
_MOST_YEARS_COUNTED = 50


def read_rrule(text: str, timezone: str | None, now_ms: int, current: Schedule | None) -> Rule:
    """Without a DTSTART, what the rule leaves out is taken from today at 00:00."""
    parts = split_rrule(text)
    zone = _zone(parts, timezone)
    if isinstance(current, Rule) and current.rrule and split_rrule(current.rrule) == parts:
        kept = current if current.timezone == zone else moved_to_zone(current, zone, _FIELD)
        ends_in_utc = parts.until and parts.until.tzinfo
        return replace(kept, rrule=text, ends_at_ms=(current if ends_in_utc else kept).ends_at_ms)
    start = parts.start or datetime.combine(local_time(zone, now_ms).date(), time())
    starts_at_ms = first_instant_ms(start, zone, _FIELD) if parts.start else None
    rule = Rule(
        counted_from(_recurrence(parts, start), start),
        zone,
        offset_ms=parts.numbers.get("BYSECOND", [start.second])[0] * SECOND_MS,
        starts_at_ms=starts_at_ms,
        rrule=text,
    )
    if not parts.start and UNIT_MINUTES[parts.unit] >= DAY_MINUTES:
        rule = beginning_soonest(rule, now_ms, current)
    if parts.until and parts.until.tzinfo:
        rule = replace(rule, ends_at_ms=checked_instant(parts.until, _FIELD))
    elif parts.until:
        rule = replace(rule, ends_at_ms=first_instant_ms(parts.until, zone, _FIELD))
    refuse_if_never(rule, now_ms)
    if "COUNT" in parts.numbers:
        after_ms = now_ms if starts_at_ms is None else starts_at_ms - 1
        rule = replace(rule, ends_at_ms=_nth_ms(rule, after_ms, parts.numbers["COUNT"][0]))
        refuse_if_never(rule, now_ms)
    return rule


def _zone(parts: RruleParts, timezone: str | None) -> str:
    if parts.start_zone is None:
        return timezone or "UTC"
    try:
        zone = canonical_zone(parts.start_zone, "TZID")
    except Refusal as refusal:
        raise BadExpression(f"has an unknown zone: {refusal.message}") from None
    if timezone not in (None, zone):
        raise BadExpression(
            f"has a DTSTART in {zone}, but the time zone is {timezone}. Give {zone} as the time "
            "zone, or write DTSTART with no TZID or Z."
        )
    return zone


def _recurrence(parts: RruleParts, start: datetime) -> Recurrence:
    unit, numbers = parts.unit, parts.numbers
    (interval,), positions = numbers.get("INTERVAL", (1,)), numbers.get("BYSETPOS", ())
    is_within_days = UNIT_MINUTES[unit] <= DAY_MINUTES
    times = _times(parts, start)
    if positions and not is_within_days and len(times) > 1:
        raise BadExpression(
            "has BYSETPOS with several times of day, so it would count times and not days. Give "
            "one time, or count in BYDAY, as in 1MO."
        )
    has_fixed_times = "BYHOUR" in numbers and (unit == "hour" or "BYMINUTE" in numbers)
    recurrence = Recurrence(
        unit,
        times=times if len(times) < DAY_MINUTES else (),
        interval=interval,
        keeps_pace=interval * UNIT_MINUTES[unit] <= 60 and not has_fixed_times,
        months=numbers.get("BYMONTH", ()),
        weeks=numbers.get("BYWEEKNO", ()),
        year_days=numbers.get("BYYEARDAY", ()),
        month_days=numbers.get("BYMONTHDAY", ()),
        weekdays=tuple(day for count, day in parts.weekdays if not count),
        nth_weekdays=tuple(pair for pair in parts.weekdays if pair[0]),
        positions=() if is_within_days else positions,
        week_start=parts.week_start,
    )
    _check_weekdays(recurrence)
    if is_within_days or parts.weekdays or recurrence.year_days or recurrence.month_days:
        return recurrence
    if unit == "week":
        return replace(recurrence, weekdays=(start.isoweekday() % 7,))
    months = recurrence.months or ((start.month,) if unit == "year" else ())
    return replace(recurrence, months=months, month_days=(start.day,))


def _times(parts: RruleParts, start: datetime) -> tuple[int, ...]:
    size = UNIT_MINUTES[parts.unit]
    hours = parts.numbers.get("BYHOUR", range(24) if size <= 60 else [start.hour])
    minutes = parts.numbers.get("BYMINUTE", range(60) if size == 1 else [start.minute])
    times = [hour * 60 + minute for hour in hours for minute in minutes]
    if size <= DAY_MINUTES and (positions := parts.numbers.get("BYSETPOS")):
        periods = groupby(times, key=lambda minute: minute // size)
        times = [at for _, within in periods for at in at_positions(list(within), positions)]
    if not times:
        raise BadExpression(f"has a BYSETPOS beyond the times that one {parts.unit} holds.")
    return tuple(times)


def _check_weekdays(recurrence: Recurrence) -> None:
    if recurrence.weeks and not (recurrence.unit == "year" and recurrence.weekdays):
        raise BadExpression("has BYWEEKNO, which needs FREQ=YEARLY and a BYDAY such as MO.")
    if recurrence.nth_weekdays and recurrence.unit not in ("month", "year"):
        raise BadExpression("has a count in BYDAY, which needs FREQ=MONTHLY or FREQ=YEARLY.")
    most = 5 if recurrence.counts_weekdays_by_month else 53
    if any(abs(count) > most for count, _ in recurrence.nth_weekdays):
        raise BadExpression(f"has a count in BYDAY that is beyond {most}.")


def _nth_ms(rule: Rule, after_ms: int, count: int) -> int:
    """The instant of the rule's `count`th occurrence after a time."""
    from_ms = after_ms - rule.offset_ms
    until_ms = from_ms + _MOST_YEARS_COUNTED * 366 * DAY_MS
    for batch in batches(rule.recurrence, rule.timezone, from_ms, until_ms):
        if count <= batch.size:
            first_ms = batch.first_ms + rule.offset_ms
            minutes = range(first_ms, batch.last_ms + rule.offset_ms + 1, MINUTE_MS)
            return minutes[
                bisect_left(minutes, count, key=lambda at: rule.stretch(first_ms - 1, at).size)
            ]
        count -= batch.size
    raise BadExpression(
        f"has a COUNT that is not reached in {_MOST_YEARS_COUNTED} years: lower it, or remove it."
    )
