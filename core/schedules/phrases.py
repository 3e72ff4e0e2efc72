"""From a phrase, such as "weekdays at 9am", to the simplest kind of schedule that fits it."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

from msgspec.structs import replace

from agentcron.core.base.instants import SECOND_MS, checked_instant, read_datetime
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.fields import LAST, WEEKDAY_NAMES, BadExpression
from agentcron.core.schedules.local_times import parse_local_time
from agentcron.core.schedules.new_rules import (
    beginning_soonest,
    first_instant_ms,
    moved_to_zone,
    refuse_if_never,
)
from agentcron.core.schedules.pattern import MAX_EXPRESSION_LENGTH
from agentcron.core.schedules.phrase_grammar import UNIT_SEC, Day, Said, read_clauses
from agentcron.core.schedules.phrase_times import clock_text, times_of_day
from agentcron.core.schedules.recurrence import BUSINESS_DAYS, Recurrence, Unit, as_grid
from agentcron.core.schedules.schedule import (
    MAX_INTERVAL_SEC,
    MIN_INTERVAL_SEC,
    Cron,
    Interval,
    Never,
    Once,
    Phrase,
    Rule,
    Schedule,
)
from agentcron.core.schedules.typed_text import plain
from agentcron.core.schedules.zones import local_time

_FIELD = "schedule.phrase"
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[+-]\d\d(:?\d\d)?)?", re.I)
_LEAP_YEAR_GAP = 8


def read_phrase(text: str, timezone: str | None, now_ms: int, current: Schedule | None) -> Schedule:
    """A phrase that says the same as the `current` one keeps its times, even past ones.

    In another zone it keeps its days, and its times on the clock.
    """
    phrase, meaning = Phrase(text, timezone or "UTC"), _meaning(text)
    if current and not isinstance(current, Never) and current.phrase:
        is_repeated, old_zone = _meaning(current.phrase.text) == meaning, current.phrase.timezone
        if is_repeated and (old_zone == phrase.timezone or not _is_on_the_clock(meaning)):
            return replace(current, phrase=phrase)
        if is_repeated and isinstance(current, Rule):
            return replace(moved_to_zone(current, phrase.timezone, _FIELD), phrase=phrase)
        if is_repeated and isinstance(current, Once):
            meaning = local_time(old_zone, current.run_at_ms).replace(tzinfo=None)
    if isinstance(meaning, Said) and (meaning.repeats or meaning.period or meaning.step_sec):
        return replace(_repeating(meaning, phrase.timezone, now_ms, current), phrase=phrase)
    once = Once(_instant_ms(meaning, phrase.timezone, now_ms), phrase)
    if once.run_at_ms <= now_ms:
        raise BadExpression(
            f"must be in the future. It means: {describe(once)}. The time there is now "
            f"{local_time(phrase.timezone, now_ms):%Y-%m-%d %H:%M}."
        )
    return once


def _is_on_the_clock(meaning: Said | datetime) -> bool:
    """Whether another zone would give it other instants."""
    if isinstance(meaning, datetime):
        return meaning.tzinfo is None
    return meaning != Said(delay_sec=meaning.delay_sec) and _interval_sec(meaning) is None


def _meaning(text: str) -> Said | datetime:
    text = plain(text)
    return read_datetime(text, _FIELD) if _ISO_TIME.fullmatch(text) else read_clauses(text)


def _instant_ms(said: Said | datetime, zone: str, now_ms: int) -> int:
    if isinstance(said, datetime) and said.tzinfo:
        return checked_instant(said, _FIELD)
    if isinstance(said, datetime):
        return parse_local_time(said.isoformat(), zone, _FIELD)
    day = said.day
    if said.delay_sec is not None:
        if not 1 <= said.delay_sec <= MAX_INTERVAL_SEC:
            raise BadExpression("needs a delay from a second to 366 days. For more, give a date.")
        if not (said.times or said.part_of_day):
            return now_ms + said.delay_sec * SECOND_MS
        if said.delay_sec % UNIT_SEC["day"]:
            raise BadExpression("has both a delay and a time of day: keep one.")
        day = Day(said.delay_sec // UNIT_SEC["day"])
    if day is None or said.starting or said.but_weekdays or said.months:
        raise BadExpression(f"does not say whether it repeats. {_once_or_every(said)}")
    times = times_of_day(said, is_every_day=False)
    if not said.times or len(times) > 1:
        raise BadExpression("names one day, so it needs one time of day, as in 'at 9:00'.")
    if said.times[0].form == "midnight":
        raise BadExpression("has midnight, which may start or end that day. Write 00:00 or 23:59.")
    on = _date(day, local_time(zone, now_ms).date())
    return parse_local_time(f"{on}T{clock_text(times[0])}", zone, _FIELD)


def _once_or_every(said: Said) -> str:
    at = f"at {clock_text(times_of_day(said, is_every_day=True)[0]) if said.times else '9:00'}"
    if said.weekdays:
        name = WEEKDAY_NAMES[said.weekdays[0]]
        return f"Write 'every {name} {at}' or 'next {name} {at}'."
    if said.month_days or said.nth_weekdays or said.nth_business_days:
        return "Add 'of every month' or 'every year', or give a date."
    return f"Write 'every day {at}', 'today {at}' or 'tomorrow {at}'."


def _date(day: Day, today: date) -> date:
    if day.date is None:
        earliest = today + timedelta(day.days_ahead)
        wait = 0 if day.weekday is None else (day.weekday - earliest.isoweekday()) % 7
        return earliest + timedelta(wait)
    given_year, month, number = day.date
    coming_years = range(today.year, today.year + _LEAP_YEAR_GAP + 1)
    for year in coming_years if given_year is None else [given_year]:
        try:
            found = date(year, month, number)
        except ValueError:
            continue
        if found < today and not given_year:
            continue
        if day.weekday not in (None, weekday := found.isoweekday() % 7):
            raise BadExpression(f"names another day, but {found} is a {WEEKDAY_NAMES[weekday]}.")
        return found
    raise BadExpression("has a date that does not exist. Choose a day that the month has.")


def _repeating(
    said: Said, zone: str, now_ms: int, current: Schedule | None
) -> Cron | Rule | Interval:
    if (interval_sec := _interval_sec(said)) is not None:
        if not MIN_INTERVAL_SEC <= interval_sec <= MAX_INTERVAL_SEC:
            raise BadExpression(f"needs an interval from {MIN_INTERVAL_SEC} seconds to 366 days.")
        return Interval(interval_sec, now_ms)
    rule = Rule(_recurrence(said), zone)
    if said.starting:
        start = _date(said.starting, local_time(zone, now_ms).date())
        starts_at_ms = first_instant_ms(datetime.combine(start, time()), zone, _FIELD)
        rule = beginning_soonest(replace(rule, starts_at_ms=starts_at_ms), starts_at_ms - 1, None)
    else:
        rule = beginning_soonest(rule, now_ms, current)
    schedule = _as_cron(rule) or rule
    refuse_if_never(schedule, now_ms)
    return schedule


def _interval_sec(said: Said) -> int | None:
    """The length of a phrase that says only how often, unless the calendar is meant.

    "Every hour" counts from now, and "hourly" is on the hour, as `@hourly` is.
    """
    if said != Said(said.repeats, step_sec=said.step_sec, period=said.period):
        return None
    if said.period is None:
        return said.step_sec if said.repeats else None
    count, unit = said.period
    is_plain = said.step_sec is None and unit in UNIT_SEC and (count > 1 or said.repeats)
    return count * UNIT_SEC[unit] if is_plain and said.period != (1, "day") else None


def _recurrence(said: Said) -> Recurrence:
    months, month_days, weekdays = said.months or (), said.month_days or (), said.weekdays or ()
    is_yearly = said.period[1] == "year" if said.period else said.step_sec is None
    on = said.day.date if said.day and said.day.weekday is None else None
    if is_yearly and on and on[0] is None and not months:
        months, month_days = (on[1],), (on[2],)
    elif said.day or said.delay_sec is not None:
        raise BadExpression("both repeats and names one day. For a first day, write 'starting'.")
    is_by_month = bool(month_days or said.nth_weekdays or said.nth_business_days)
    default: tuple[int, Unit] = (1, "month" if is_by_month else "day")
    interval, unit = said.period or default
    if said == Said(said.repeats, period=(1, unit)):  # As @weekly, @monthly and @yearly.
        weekdays, months = (0,) * (unit == "week"), (1,) * (unit == "year")
        is_by_month = unit in ("month", "year")
        month_days = (1,) * is_by_month
    _check_days(unit, interval, bool(weekdays), is_by_month, bool(months))
    if said.but_weekdays:
        weekdays = tuple(day for day in weekdays or range(7) if day not in said.but_weekdays)
        if is_by_month or not weekdays:
            raise BadExpression("has 'except', which must leave some days of each week.")
    if unit == "year" and said.nth_business_days and len(months) > 1:
        raise BadExpression("counts business days in several months: remove 'every year'.")
    is_every_day = (unit, interval) == ("day", 1) and not (weekdays or months)
    step_sec = said.step_sec
    return Recurrence(
        unit,
        times_of_day(said, is_every_day=is_every_day),
        interval,
        keeps_pace=step_sec is not None and (step_sec < 3600 if said.window else step_sec <= 3600),
        months=months,
        month_days=month_days,
        weekdays=BUSINESS_DAYS if said.nth_business_days else weekdays,
        nth_weekdays=said.nth_weekdays or (),
        positions=said.nth_business_days or (),
    )


def _check_days(unit: Unit, interval: int, by_week: bool, by_month: bool, has_months: bool) -> None:
    if unit == "day" and (by_month or (by_week and interval > 1)):
        raise BadExpression("both counts days and names them: keep one.")
    if unit == "week" and not by_week:
        raise BadExpression("counts weeks, so it needs a day of the week, as in 'on Monday'.")
    if unit == "month" and not by_month:
        raise BadExpression(
            "counts months, so it needs a day of the month, as in 'on the 1st' or 'on the last "
            "Friday'."
        )
    if unit == "year" and not (by_month and has_months):
        raise BadExpression("counts years, so it needs a date, as in 'on 6 May'.")


def _as_cron(rule: Rule) -> Cron | None:
    wanted = rule.recurrence
    grid = as_grid(wanted.times)
    days = ["L" if day == LAST else day for day in wanted.month_days]
    weekdays = [
        *wanted.weekdays,
        *(f"{day}#{'L' if n == LAST else n}" for n, day in wanted.nth_weekdays),
    ]
    if wanted.positions == (LAST,):
        days, weekdays = ["LW"], []
    elif wanted.positions:
        return None
    if grid is None or wanted.interval > 1 or rule.starts_at_ms is not None:
        return None
    hours, minutes = grid
    step = 60 // len(minutes)
    is_stepped = wanted.keeps_pace and step < 60 and minutes == tuple(range(0, 60, step))
    minute = f"*/{step}" if is_stepped else _field(minutes)
    hour = "*" if wanted.keeps_pace and len(hours) == 24 else _field(hours)
    expression = " ".join([minute, hour, *map(_field, (days, wanted.months, weekdays))])
    cron = Cron(expression, rule.timezone, "job")
    is_too_long = len(expression) > MAX_EXPRESSION_LENGTH
    return None if is_too_long or cron.pattern.fires_in_both_passes != wanted.keeps_pace else cron


def _field(values: Iterable[object]) -> str:
    return ",".join(map(str, values)) or "*"
