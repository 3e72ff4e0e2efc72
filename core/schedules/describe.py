"""A schedule in English. It is built from the expanded fields, so it says what really runs."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby, pairwise

from agentcron.core.base.instants import SECOND_MS, format_instant
from agentcron.core.schedules.fields import (
    DAY,
    HOUR,
    LAST,
    MONTH,
    MONTH_NAMES,
    WEEKDAY,
    WEEKDAY_NAMES,
)
from agentcron.core.schedules.pattern import Pattern
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.recurrence import BUSINESS_DAYS, Recurrence, as_grid
from agentcron.core.schedules.schedule import Interval, Never, Once, Rule, Schedule
from agentcron.core.schedules.zones import local_time

_MOST_TIMES_LISTED = 6
_MOST_DATES_LISTED = 3
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def describe(schedule: Schedule, quiet: Quiet | None = None) -> str:
    text = _schedule(schedule)
    if quiet is None:
        return text
    zone = f" ({quiet.timezone})"
    limits = ", ".join(_quiet(quiet))
    if isinstance(schedule, Once):
        return f"{text.removesuffix(zone)}, or as soon after as it may run: {limits}{zone}"
    return f"{text.removesuffix(zone)}, {limits}{zone}"


def _quiet(quiet: Quiet) -> Iterator[str]:
    if quiet.active_hours:
        yield f"only within {_join(quiet.hours_text.split(', '))}"
    if days_off := quiet.days_off:
        days = [text.replace("..", " to ") for text in days_off.date_texts]
        if len(days) > _MOST_DATES_LISTED:
            days = [f"{len(days)} listed dates or ranges"]
        holidays = [f"holidays in {days_off.place}"] if days_off.place else []
        yield f"skipping {_join(holidays + days)}"


def _schedule(schedule: Schedule) -> str:
    if isinstance(schedule, Never):
        return "Never"
    if isinstance(schedule, Once) and schedule.phrase:
        zone = schedule.phrase.timezone
        return f"Once, on {_moment(schedule.run_at_ms, zone)} ({zone})"
    if isinstance(schedule, Once):
        return f"Once, at {format_instant(schedule.run_at_ms)}"
    if isinstance(schedule, Interval):
        return f"Every {_duration(schedule.interval_sec)}"
    if isinstance(schedule, Rule):
        return f"{', '.join(_rule(schedule))} ({schedule.timezone})"
    pattern = schedule.pattern
    text, days = _times(pattern.hours, pattern.minutes), _days(pattern)
    if days:
        text += f", {days}"
    elif len(pattern.hours) < len(HOUR.values):
        text += ", every day"
    if len(pattern.months) < len(MONTH.values):
        text += f", in {_months(pattern.months)}"
    return f"{text} ({schedule.timezone})"


def _rule(rule: Rule) -> Iterator[str]:
    recurrence = rule.recurrence
    unit, interval = recurrence.unit, recurrence.interval
    every = f"every {interval} {unit}s" if interval > 1 else f"every {unit}"
    days = _rule_days(recurrence)
    if unit in ("minute", "hour") and interval > 1:
        yield every.capitalize()
        yield from _limits_of_steps(recurrence)
    else:
        yield _minutes_of_day(recurrence.minutes_of_day)
        if interval > 1 or (unit == "day" and not days):
            yield every
    if rule.offset_ms:
        yield f"{_plural(rule.offset_ms // SECOND_MS, 'second')} past the minute"
    if days:
        yield days
    if recurrence.weeks:
        yield f"in {_counted(recurrence.weeks, 'week')} of the year"
    if recurrence.months:
        yield f"in {_months(recurrence.months)}"
    if recurrence.positions and not _is_nth_business_day(recurrence):
        nth = _join([_ordinal(position) for position in _in_order(recurrence.positions)])
        yield f"but only the {nth} of those days in the {unit}"
    if rule.starts_at_ms is not None:
        yield f"from {_moment(rule.starts_at_ms, rule.timezone)}"
    if rule.ends_at_ms is not None:
        yield f"until {_moment(rule.ends_at_ms, rule.timezone)}"


def _limits_of_steps(recurrence: Recurrence) -> Iterator[str]:
    hours = {minute // 60 for minute in recurrence.minutes_of_day}
    minutes = {minute % 60 for minute in recurrence.minutes_of_day}
    if len(minutes) < 60:
        only = "only " if recurrence.unit == "minute" else ""
        yield f"{only}at {_counted(minutes, 'minute')}"
    if len(hours) < 24:
        yield f"only in {_counted(hours, 'hour')}"


def _minutes_of_day(times: Sequence[int]) -> str:
    if grid := as_grid(times):
        return _times(*grid)
    clocks = [f"{time // 60:02}:{time % 60:02}" for time in times]
    gaps = {later - earlier for earlier, later in pairwise(times)}
    if len(times) <= _MOST_TIMES_LISTED:
        return f"At {_join(clocks)}"
    step = min(gaps)
    runs = groupby(range(len(times)), key=lambda index: times[index] - index * step)
    windows = [[clocks[index] for index in run] for _, run in runs]
    if any(len(window) == 1 for window in windows):
        return f"At {_join(clocks)}"
    return f"Every {_duration(step * 60)} " + _join([f"from {w[0]} to {w[-1]}" for w in windows])


def _rule_days(recurrence: Recurrence) -> str:
    if _is_nth_business_day(recurrence):
        nth = _join([_ordinal(position) for position in _in_order(recurrence.positions)])
        return f"on the {nth} weekday of the month"
    parts = []
    if recurrence.year_days:
        parts.append(f"{_counted(recurrence.year_days, 'day')} of the year")
    if recurrence.month_days:
        parts.append(f"{_counted(recurrence.month_days, 'day')} of the month")
    if recurrence.weekdays or recurrence.nth_weekdays:
        period = "month" if recurrence.counts_weekdays_by_month else "year"
        conjunction = "or" if parts else "and"
        parts.append(_weekdays(recurrence.weekdays, recurrence.nth_weekdays, conjunction, period))
    return f"on {', but only if it is '.join(parts)}" if parts else ""


def _is_nth_business_day(recurrence: Recurrence) -> bool:
    others = recurrence.nth_weekdays or recurrence.month_days or recurrence.year_days
    is_monthly = recurrence.unit == "month" and recurrence.weekdays == BUSINESS_DAYS
    return is_monthly and bool(recurrence.positions) and not others


def _moment(instant_ms: int, zone: str) -> str:
    at = local_time(zone, instant_ms)
    day = f"{WEEKDAY_NAMES[at.isoweekday() % 7]} {at.day} {MONTH_NAMES[at.month - 1]} {at.year}"
    return f"{day} at {at:%H:%M:%S}".removesuffix(":00")


def _duration(seconds: int) -> str:
    parts = []
    for unit, unit_sec in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, seconds = divmod(seconds, unit_sec)
        if amount:
            parts.append(_plural(amount, unit))
    return parts[0].removeprefix("1 ") if len(parts) == 1 else _join(parts)


def _times(hours: tuple[int, ...], minutes: tuple[int, ...]) -> str:
    if len(hours) * len(minutes) <= _MOST_TIMES_LISTED:
        return "At " + _join([f"{hour:02}:{minute:02}" for hour in hours for minute in minutes])
    all_day = len(hours) == len(HOUR.values)
    step = 60 // len(minutes)
    if len(minutes) > 1 and 60 % step == 0 and minutes == tuple(range(0, 60, step)):
        text = f"Every {_duration(step * 60)}"
    else:
        text = f"At minute{'s' if len(minutes) > 1 else ''} {_spans(minutes, str)}"
        if all_day:
            return f"{text} of every hour"
        return f"{text} of hour{'s' if len(hours) > 1 else ''} {_spans(hours, str)}"
    if all_day:
        return text
    windows = [f"from {run[0]:02}:00 to {run[-1]:02}:{minutes[-1]:02}" for run in _runs(hours)]
    return f"{text} {_join(windows)}"


def _days(pattern: Pattern) -> str:
    """Nothing when every day matches."""
    any_date = len(pattern.days) == len(DAY.values)
    any_weekday = len(pattern.weekdays) == len(WEEKDAY.values)
    if (any_date or any_weekday) if pattern.either_day else (any_date and any_weekday):
        return ""
    if any_weekday:
        return f"on {_dates(pattern)}"
    conjunction = "and" if any_date or pattern.either_day else "or"
    weekdays = _weekdays(pattern.weekdays, pattern.nth_weekdays, conjunction)
    if any_date:
        return f"on {weekdays}"
    if pattern.either_day:
        return f"on {_dates(pattern)} and also on {weekdays}"
    return f"on {_dates(pattern)}, but only if it is {weekdays}"


def _dates(pattern: Pattern) -> str:
    parts = [_counted(pattern.days, "day")] if pattern.days else []
    if near := pattern.nearest_weekdays - {LAST}:
        parts.append(f"the weekday nearest to {_counted(near, 'day')}")
    if LAST in pattern.nearest_weekdays:
        parts.append("the last weekday")
    if pattern.last_day:
        parts.append("the last day")
    return f"{_join(parts)} of the month"


def _weekdays(
    weekdays: Collection[int],
    nth_weekdays: Collection[tuple[int, int]],
    conjunction: str,
    period: str = "month",
) -> str:
    parts = []
    if weekdays:
        from_monday = [weekday or 7 for weekday in weekdays]
        parts.append(_spans(from_monday, lambda day: WEEKDAY_NAMES[day % 7], conjunction))
    if nth_weekdays:
        in_order = sorted(nth_weekdays, key=lambda pair: (pair[0] < 0, pair))
        nth = [f"the {_ordinal(n)} {WEEKDAY_NAMES[day]}" for n, day in in_order]
        parts.append(f"{_join(nth, conjunction)} of the {period}")
    return _join(parts, conjunction)


def _months(months: Collection[int]) -> str:
    return _spans(months, lambda month: MONTH_NAMES[month - 1])


def _counted(numbers: Collection[int], noun: str) -> str:
    """As in "days 1 and 15 and the last day". A negative number counts from the end."""
    ahead = [number for number in numbers if number >= 0]
    parts = [f"{noun}{'s' if len(ahead) > 1 else ''} {_spans(ahead, str)}"] if ahead else []
    return _join(parts + [f"the {_ordinal(n)} {noun}" for n in sorted(numbers) if n < 0])


def _in_order(numbers: Collection[int]) -> list[int]:
    return sorted(numbers, key=lambda number: (number < 0, number))


def _ordinal(number: int) -> str:
    if number < 0:
        return "last" if number == LAST else f"{_ordinal(-number)} to last"
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    ending = "th" if number // 10 % 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _plural(amount: int, unit: str) -> str:
    return f"{amount} {unit}{'s' if amount > 1 else ''}"


def _spans(values: Collection[int], name: Callable[[int], str], conjunction: str = "and") -> str:
    parts: list[str] = []
    for run in _runs(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _join(parts, conjunction)


def _runs(values: Collection[int]) -> list[list[int]]:
    """Groups of consecutive numbers."""
    groups = groupby(enumerate(sorted(values)), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _join(parts: Sequence[str], conjunction: str = "and") -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}"
