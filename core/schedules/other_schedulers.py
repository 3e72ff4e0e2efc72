"""Cron expressions that come from other schedulers, and how to write them here without doubt.

Vixie cron needs both day fields to match if either starts with `*`. AWS and Quartz have more
fields, put `?` in one day field, and number the weekdays from Sunday as 1.
"""

import re

from agentcron.core.base.errors import invalid
from agentcron.core.schedules.fields import DAY, WEEKDAY, WEEKDAY_NAMES, BadExpression, Field
from agentcron.core.schedules.pattern import compile_pattern, split_fields, split_words
from agentcron.core.schedules.schedule import Cron, Schedule

# After / comes a step, and after # a week.
_WEEKDAY_NUMBER = re.compile(r"(?<![/#\d])\d+")


def refuse_ambiguous(schedule: Schedule, field: str, current: Schedule | None = None) -> None:
    """Refuse an expression that schedulers read differently, unless it is the one stored."""
    if not isinstance(schedule, Cron):
        return
    words = split_words(schedule.expression)
    is_stored = isinstance(current, Cron) and split_words(current.expression) == words
    if not is_stored and (doubt := ambiguity(schedule)):
        raise invalid(field, f"{field} {doubt}")


def ambiguity(cron: Cron) -> str | None:
    """How another scheduler would read it, and the clear spellings. It continues a sentence."""
    return _weekday_numbers(cron) or _starred_day_field(cron)


def refuse_aws_or_quartz(text: str) -> None:
    """Refuse an expression of six or seven fields with the five that mean the same."""
    words = split_words(text.removeprefix("cron(").removesuffix(")"))
    if len(words) == 6 and "?" in (words[2], words[4]):
        origin, second, fields, year = "an AWS", "0", words[:5], words[5]
    elif len(words) in (6, 7) and "?" in (words[3], words[5]):
        origin, second, fields, year = "a Quartz", words[0], words[1:6], "".join(words[6:])
    else:
        return
    problem = f"needs 5 fields, but has the {len(words)} of {origin} expression."
    minute, hour, day, month, weekday = ("*" if word == "?" else word for word in fields)
    # Only a field that starts with * keeps its pace through a clock change.
    minute, hour = (re.sub("^0/", "*/", word) for word in (minute, hour))
    named_days = "sat" if weekday == "l" else _with_names(weekday, sunday=1)
    if named_days is None:
        raise BadExpression(f"{problem} Its weekdays are not from 1 to 7: write names, as in MON.")
    five = _spelling(minute, hour, day, month, named_days)
    try:
        # As it was typed, so that a refusal quotes the user's own words.
        compile_pattern(_spelling(minute, hour, day, month, re.sub("^l$", "7", weekday)), "job")
    except BadExpression as error:
        raise BadExpression(f"{problem} No five fields mean the same, as it {error}") from None
    lost = []
    if second.strip("0"):
        lost.append("There is no field for seconds: a run starts on the minute.")
    if year not in ("", "*"):
        lost.append("There is no field for years: use starts_at and ends_at.")
    likeness = "The nearest" if lost else "The same schedule"
    raise BadExpression(" ".join([problem, f"{likeness} here is {five!r}.", *lost]))


def _weekday_numbers(cron: Cron) -> str | None:
    if split_words(cron.expression)[2:3] != ["?"]:
        return None
    *others, weekday = split_fields(cron.expression)
    ours, theirs = _with_names(weekday, sunday=0), _with_names(weekday, sunday=1)
    if ours is None or theirs is None:
        return None
    here, there = _spelling(*others, ours), _spelling(*others, theirs)
    if compile_pattern(here, cron.dialect) == compile_pattern(there, cron.dialect):
        return None
    return (
        "has ? and a weekday number, which AWS and Quartz count from Sunday as 1, and cron from "
        f"Monday as 1. Write {there!r} for their meaning, or {here!r} for cron's."
    )


def _starred_day_field(cron: Cron) -> str | None:
    minute, hour, day, month, weekday = split_fields(cron.expression)
    if not (cron.pattern.either_day and "*" in (day[0], weekday[0])):
        return None
    either = _spelling(minute, hour, _unstarred(DAY, day), month, _unstarred(WEEKDAY, weekday))
    return (
        "restricts both day fields, and one starts with *. Vixie cron then needs a day to match "
        f"both, and other schedulers either. Write {either!r} for either, or keep one: "
        f"{_spelling(minute, hour, day, month, '*')!r} or "
        f"{_spelling(minute, hour, '*', month, weekday)!r}. For both, use an RRULE."
    )


def _with_names(weekday: str, *, sunday: int) -> str | None:
    """The day-of-week field with names for numbers, or None if one of them is no weekday."""
    if any(not sunday <= int(number) <= 7 for number in _WEEKDAY_NUMBER.findall(weekday)):
        return None
    weekday = re.sub(r"\bl(\d)", r"\1l", weekday)  # With a name, L comes last.
    return _WEEKDAY_NUMBER.sub(lambda n: WEEKDAY_NAMES[(int(n[0]) - sunday) % 7][:3], weekday)


def _unstarred(field: Field, text: str) -> str:
    return text.replace("*", f"{field.values[0]}-{field.values[-1]}")


def _spelling(*fields: str) -> str:
    return " ".join(fields).upper()
