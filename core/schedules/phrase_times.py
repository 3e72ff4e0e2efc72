"""The times of day that a phrase means, as minutes from midnight.

An hour with no am or pm is on the 24-hour clock, unless the words around it suggest otherwise.
"""

from itertools import pairwise

from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.phrase_grammar import Clock, Said
from agentcron.core.schedules.recurrence import DAY_MINUTES

_HALF_DAY = DAY_MINUTES // 2
_HOURS = {
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": range(18, 24),
}
_SMALL_HOURS = range(6)


def times_of_day(said: Said, *, is_every_day: bool) -> tuple[int, ...]:
    """With no time at all it is midnight, as in cron's `@daily`."""
    if said.minute_of_hour is not None and (said.step_sec or 1) % 3600:
        raise BadExpression("has a minute past the hour, which needs 'every hour' or the like.")
    if said.step_sec is not None:
        return _steps(said, said.step_sec, is_every_day)
    if said.window:
        raise BadExpression("has a span of hours, but no step in it. Add 'every hour' or the like.")
    if said.part_of_day:
        return _in_part_of_day(said.times or (), said.part_of_day, is_every_day)
    refuse_either_half(said.times or ())
    return tuple(sorted({clock.minute for clock in said.times or ()})) or (0,)


def clock_text(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _steps(said: Said, step_sec: int, is_every_day: bool) -> tuple[int, ...]:
    if step_sec % 60 or not 0 < step_sec < DAY_MINUTES * 60:
        raise BadExpression(
            "has days or hours, so its step must be whole minutes, and less than a day."
        )
    first, last = said.minute_of_hour or 0, DAY_MINUTES - 1
    if said.window:
        refuse_either_half(said.window)
        first, last = (clock.minute for clock in said.window)
        if first == last:
            raise BadExpression("has a span of hours that ends where it starts: remove it.")
        if last == 0 and not is_every_day:
            last = DAY_MINUTES - 1
        elif last < first and not is_every_day:
            raise BadExpression(
                "has hours that pass midnight, into a day that it may not mean. Make one job for "
                "the hours to 23:59, and one for those from 00:00."
            )
        elif last < first:
            last += DAY_MINUTES
    return tuple(sorted(at % DAY_MINUTES for at in range(first, last + 1, step_sec // 60)))


def _in_part_of_day(clocks: tuple[Clock, ...], part: str, is_every_day: bool) -> tuple[int, ...]:
    if not clocks:
        raise BadExpression(f"does not say when in the {part}. Add a time, as in 'at 7:00'.")
    hours = [*_HOURS[part], *(_SMALL_HOURS if part == "night" and is_every_day else ())]
    times = set()
    for minute, form in clocks:
        readings = [minute, (minute + _HALF_DAY) % DAY_MINUTES] if form == "open" else [minute]
        if not (fitting := [reading for reading in readings if reading // 60 in hours]):
            raise BadExpression(
                f"has {clock_text(minute)}, which is not in that day's {part}. Name the day and "
                "the time alone, as in 'tomorrow at 00:30'."
            )
        times.add(fitting[0])
    return tuple(sorted(times))


def refuse_either_half(clocks: tuple[Clock, ...]) -> None:
    """Refuse the 5 of "9 to 5", and the 1 of "1 to 5pm"."""
    for before, after in pairwise(clocks):
        if after.form == "open" and after.minute <= before.minute < after.minute + _HALF_DAY:
            doubtful = after.minute
        elif (before.form, after.form) == (
            "open",
            "pm",
        ) and before.minute + _HALF_DAY < after.minute:
            doubtful = before.minute
        else:
            continue
        early, late = (clock_text(doubtful % _HALF_DAY + half) for half in (0, _HALF_DAY))
        raise BadExpression(
            f"has a time that may be in either half of the day. Write {early} or {late}."
        )
