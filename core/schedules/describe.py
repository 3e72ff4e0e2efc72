"""A schedule in English. It is built from the expanded fields, so it says what really runs."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from agentcron.core.base.instants import format_instant
from agentcron.core.schedules.fields import DAY, HOUR, MONTH, MONTH_NAMES, WEEKDAY, WEEKDAY_NAMES
from agentcron.core.schedules.pattern import Pattern
from agentcron.core.schedules.schedule import Interval, Never, Once, Schedule

_MOST_TIMES_LISTED = 6
_WEEKS = ("first", "second", "third", "fourth", "fifth")


def describe(schedule: Schedule) -> str:
    if isinstance(schedule, Never):
        return "Never"
    if isinstance(schedule, Once):
        return f"Once, at {format_instant(schedule.run_at_ms)}"
    if isinstance(schedule, Interval):
        return f"Every {_duration(schedule.interval_sec)}"
    pattern = schedule.pattern
    text, days = _times(pattern), _days(pattern)
    if days:
        text += f", {days}"
    elif len(pattern.hours) < len(HOUR.values):
        text += ", every day"
    if len(pattern.months) < len(MONTH.values):
        text += f", in {_spans(pattern.months, lambda month: MONTH_NAMES[month - 1])}"
    return f"{text} ({schedule.timezone})"


def _duration(seconds: int) -> str:
    parts = []
    for unit, unit_sec in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, seconds = divmod(seconds, unit_sec)
        if amount:
            parts.append(f"{amount} {unit}{'s' if amount > 1 else ''}")
    return parts[0].removeprefix("1 ") if len(parts) == 1 else _join(parts)


def _times(pattern: Pattern) -> str:
    minutes, hours = pattern.minutes, pattern.hours
    if len(pattern.times_ms) <= _MOST_TIMES_LISTED:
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
    if any_date:
        return f"on {_weekdays(pattern, 'and')}"
    if pattern.either_day:
        return f"on {_dates(pattern)} and also on {_weekdays(pattern, 'and')}"
    return f"on {_dates(pattern)}, but only if it is {_weekdays(pattern, 'or')}"


def _dates(pattern: Pattern) -> str:
    parts = []
    if pattern.days:
        parts.append(f"day{'s' if len(pattern.days) > 1 else ''} {_spans(pattern.days, str)}")
    if pattern.last_day:
        parts.append("the last day")
    return f"{_join(parts)} of the month"


def _weekdays(pattern: Pattern, conjunction: str) -> str:
    parts = []
    if pattern.weekdays:
        from_monday = [weekday or 7 for weekday in pattern.weekdays]
        parts.append(_spans(from_monday, lambda day: WEEKDAY_NAMES[day % 7], conjunction))
    if pattern.nth_weekdays:
        nth = [f"the {_WEEKS[n - 1]} {WEEKDAY_NAMES[d]}" for n, d in sorted(pattern.nth_weekdays)]
        parts.append(f"{_join(nth, conjunction)} of the month")
    return _join(parts, conjunction)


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
