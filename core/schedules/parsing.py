"""From what a caller wrote to a schedule, or to a refusal that says what to change."""

import re
from collections.abc import Callable

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import (
    DAY_MS,
    SECOND_MS,
    format_instant,
    parse_instant,
    read_datetime,
)
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.local_times import parse_local_time
from agentcron.core.schedules.other_schedulers import refuse_aws_or_quartz
from agentcron.core.schedules.pattern import split_words
from agentcron.core.schedules.phrases import read_phrase
from agentcron.core.schedules.rrules import read_rrule
from agentcron.core.schedules.schedule import (
    HORIZON_DAYS,
    Cron,
    Dialect,
    Interval,
    Once,
    Schedule,
    same_timing,
)
from agentcron.core.schedules.schedule import MAX_INTERVAL_SEC as MAX_INTERVAL_SEC
from agentcron.core.schedules.schedule import MIN_INTERVAL_SEC as MIN_INTERVAL_SEC
from agentcron.core.schedules.zones import canonical_zone

DELAY_SEC = range(1, MAX_INTERVAL_SEC + 1)

_UNIT_SEC = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION_PART = re.compile(r" ?(\d+) ?([smhd])")
_DURATION = re.compile(f"(?:{_DURATION_PART.pattern})+")


def parse_schedule(
    *,
    cron: str | None = None,
    phrase: str | None = None,
    rrule: str | None = None,
    timezone: str | None = None,
    interval_sec: int | None = None,
    run_at: str | None = None,
    delay_sec: int | None = None,
    now_ms: int,
    dialect: Dialect = "job",
    current: Schedule | None = None,
) -> Schedule:
    """Reads the members of the Jobs API's `schedule` object.

    Repeating the `current` schedule is accepted even if its time has passed. Repeating its phrase
    or its RRULE keeps the times that were counted from the first request.
    """
    kinds = {
        "cron": cron,
        "phrase": phrase,
        "rrule": rrule,
        "interval_sec": interval_sec,
        "run_at": run_at,
        "delay_sec": delay_sec,
    }
    given = [name for name, value in kinds.items() if value is not None]
    if len(given) != 1:
        raise invalid(
            "schedule",
            "schedule needs exactly one of cron, phrase, rrule, interval_sec, run_at and "
            f"delay_sec, but has {' and '.join(given) or 'none'}.",
        )
    if cron is not None:
        return parse_expression(
            cron,
            timezone,
            dialect=dialect,
            now_ms=now_ms,
            field="schedule.cron",
            zone_field="schedule.timezone",
        )
    if phrase is not None:
        return _read(read_phrase, "phrase", phrase, timezone, now_ms, dialect, current)
    if rrule is not None:
        return _read(read_rrule, "rrule", rrule, timezone, now_ms, dialect, current)
    if run_at is not None:
        return _once(_run_at_ms(run_at, timezone), now_ms, "schedule.run_at", current)
    if timezone is not None:
        raise invalid(
            "schedule.timezone",
            "schedule.timezone only goes with cron, phrase, rrule or run_at: remove it, as "
            f"{given[0]} needs no zone.",
        )
    if interval_sec is not None:
        return _interval(interval_sec, now_ms, "schedule.interval_sec")
    assert delay_sec is not None
    return Once(now_ms + delay_sec * SECOND_MS)


def parse_expression(
    expression: str,
    timezone: str | None,
    *,
    dialect: Dialect,
    now_ms: int,
    field: str,
    zone_field: str,
    longest_every_days: int = HORIZON_DAYS,
) -> Cron | Interval:
    """Reads five cron fields, a shorthand or, in the named dialect, `@every`. No zone means UTC."""
    zone = "UTC" if timezone is None else canonical_zone(timezone, zone_field)
    expression = expression.strip()
    try:
        text = " ".join(split_words(expression))
        if text.startswith("@every"):
            return _every(text.removeprefix("@every"), dialect, now_ms, longest_every_days)
        refuse_aws_or_quartz(text)
        cron = Cron(expression, zone, dialect)
        if cron.next_after(now_ms) is None:
            raise BadExpression(
                f"has no occurrence in the next {HORIZON_DAYS:,} days. {_why_never(cron, now_ms)}"
            )
    except BadExpression as error:
        raise invalid(field, f"{field} {error}") from None
    return cron


def _read(
    reader: Callable[[str, str | None, int, Schedule | None], Schedule],
    member: str,
    text: str,
    timezone: str | None,
    now_ms: int,
    dialect: Dialect,
    current: Schedule | None,
) -> Schedule:
    field = f"schedule.{member}"
    if dialect != "job":
        raise invalid(field, f"{field} is only for jobs: a named schedule takes a cron expression.")
    zone = None if timezone is None else canonical_zone(timezone, "schedule.timezone")
    try:
        return reader(text.strip(), zone, now_ms, current)
    except BadExpression as error:
        raise invalid(field, f"{field} {error}") from None


def _interval(interval_sec: int, now_ms: int, field: str) -> Interval:
    if not MIN_INTERVAL_SEC <= interval_sec <= MAX_INTERVAL_SEC:
        raise invalid(
            field,
            f"{field} must be from {MIN_INTERVAL_SEC} (a minute) to {MAX_INTERVAL_SEC} (366 days).",
        )
    return Interval(interval_sec, now_ms)


def _run_at_ms(run_at: str, timezone: str | None) -> int:
    field = "schedule.run_at"
    if timezone is not None:
        return parse_local_time(run_at, canonical_zone(timezone, "schedule.timezone"), field)
    if read_datetime(run_at, field).tzinfo is None:
        raise invalid(
            field,
            f"{field} lacks an offset. Give schedule.timezone, such as 'America/Chicago', to say "
            "whose local time it is.",
        )
    return parse_instant(run_at, field)


def _once(run_at_ms: int, now_ms: int, field: str, current: Schedule | None) -> Once:
    if run_at_ms <= now_ms and not (current and same_timing(Once(run_at_ms), current)):
        raise invalid(
            field,
            f"{field} must be in the future: it is {format_instant(run_at_ms)}, "
            f"and the time is now {format_instant(now_ms)}.",
        )
    return Once(run_at_ms)


def _every(duration: str, dialect: Dialect, now_ms: int, longest_days: int) -> Interval:
    if dialect == "job":
        raise BadExpression("cannot use @every in a job: use interval_sec instead of cron.")
    if not _DURATION.fullmatch(duration):
        raise BadExpression(
            "needs whole numbers after @every, each with a unit (s, m, h or d), "
            "as in '@every 2h 30m'."
        )
    parts = _DURATION_PART.findall(duration)
    interval_sec = sum(int(amount) * _UNIT_SEC[unit] for amount, unit in parts)
    if not MIN_INTERVAL_SEC <= interval_sec <= longest_days * DAY_MS // SECOND_MS:
        raise BadExpression(
            f"needs an interval from {MIN_INTERVAL_SEC} seconds to {longest_days:,} days."
        )
    return Interval(interval_sec, now_ms - now_ms % SECOND_MS)


def _why_never(cron: Cron, now_ms: int) -> str:
    if Cron(cron.expression, "UTC", cron.dialect).next_after(now_ms) is not None:
        return f"The clocks in {cron.timezone} skip that time: choose another hour."
    if Cron(cron.expression, "UTC", "job").next_after(now_ms) is not None:
        return "Both day fields must match in this dialect: set one of them to *."
    return "Choose a day that the month has."
