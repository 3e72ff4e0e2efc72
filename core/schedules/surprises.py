"""Warnings about what a valid schedule does that its author may not expect."""

from collections.abc import Iterator
from itertools import pairwise

from agentcron.core.base.instants import DAY_MS, to_datetime
from agentcron.core.schedules.fields import DAY, FIELDS, expand
from agentcron.core.schedules.occurrences import is_affected
from agentcron.core.schedules.other_schedulers import ambiguity
from agentcron.core.schedules.pattern import split_fields
from agentcron.core.schedules.schedule import Cron, Rule
from agentcron.core.schedules.zones import clock_changes

_CLOCK_CHANGE_NOTICE_MS = 366 * DAY_MS


def surprises(schedule: Cron | Rule, after_ms: int) -> Iterator[str]:
    if isinstance(schedule, Cron):
        return _of_cron(schedule, after_ms)
    return _clock_changes(schedule, after_ms)


def _of_cron(cron: Cron, after_ms: int) -> Iterator[str]:
    if doubt := ambiguity(cron):
        yield f"A new or edited schedule cannot take this expression, as it {doubt}"
    yield from _clock_changes(cron, after_ms)
    if cron.pattern.either_day:
        yield (
            "Both day fields are restricted, so a day that matches either one runs. "
            "For a weekday in one week of the month, use * as the day of the month and MON#1."
        )
    yield from _uneven_steps(cron)


def _clock_changes(schedule: Cron | Rule, after_ms: int) -> Iterator[str]:
    pattern, start_ms, end_ms = schedule.pattern, after_ms + 1, after_ms + _CLOCK_CHANGE_NOTICE_MS
    if isinstance(schedule, Rule):
        start_ms = max(start_ms, schedule.starts_at_ms or start_ms)
        end_ms = min(end_ms, (schedule.ends_at_ms or end_ms) + 1)
    for change in clock_changes(schedule.timezone, start_ms, end_ms):
        if not is_affected(pattern, change):
            continue
        old = to_datetime(change.at_ms + change.old_offset_ms)
        new = to_datetime(change.at_ms + change.new_offset_ms)
        if change.jump_ms > 0:
            move = "forward"
            fate = f"run once, at {new:%H:%M}" if pattern.makes_up_skipped else "do not run"
            effect = f"Skipped times {fate}."
        else:
            move = "back"
            fate = "in both passes" if pattern.fires_in_both_passes else "in the first pass only"
            effect = f"Repeated times run {fate}."
        yield (
            f"On {old:%Y-%m-%d} the clocks in {schedule.timezone} go {move} "
            f"from {old:%H:%M} to {new:%H:%M}. {effect}"
        )


def _uneven_steps(cron: Cron) -> Iterator[str]:
    for field, text in zip(FIELDS, split_fields(cron.expression), strict=True):
        span, _, step = text.partition("/")
        # A list, or a range that stops short, is uneven on purpose.
        if not step or "," in text:
            continue
        size = len(field.values)
        if "-" in span and len(expand(field, span).values) < size:
            continue
        values = sorted(expand(field, text).values)
        gaps = {b - a for a, b in pairwise([*values, values[0] + size])}
        # Months differ in length, so no step but 1 is even across all of them.
        if gaps != {int(step)} or (field is DAY and int(step) > 1):
            yield (
                f"The step in {text.upper()!r} starts over when the {field.label} field does, so "
                f"not every gap is {int(step)}. For even gaps, use an interval."
            )
