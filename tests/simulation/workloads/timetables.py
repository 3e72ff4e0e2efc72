"""Schedules, each with its occurrences worked out here by arithmetic and not by the core."""

from collections.abc import Callable
from typing import NamedTuple

from agentcron.core.base.instants import format_instant

# An expression, its zone, and the minutes of each UTC hour at which it occurs.
_CRONS = (
    ("* * * * *", "UTC", range(60)),
    ("* * * * *", "Europe/Berlin", range(60)),
    ("*/2 * * * *", "Asia/Kathmandu", range(1, 60, 2)),
    ("0-40,45,50-59/3 * * * *", "UTC", (*range(41), 45, 50, 53, 56, 59)),
)


class Timetable(NamedTuple):
    request: dict
    """As a caller writes it."""
    next_after: Callable[[int, int], int | None]
    """From when the schedule started and an instant, to the first occurrence after the instant."""
    timer_ms: int | None = None


def random_timetable(random, now_ms, kind=None):
    kind = kind or random.choice(("cron", "cron", "interval", "interval", "once"))
    if kind == "cron":
        return _cron(*random.choice(_CRONS))
    if kind == "interval":
        return _interval(random.choice((60, 61, 90)))
    return _once(now_ms + random.choice((500, 20_000, 75_000, 150_000)))


def random_named_timetable(random, now_ms):
    kind = random.choice(("cron", "interval", "once"))
    if kind == "cron":
        expression, zone, minutes = random.choice(_CRONS)
        request = {"expression": expression, "timezone": zone}
        return _cron(expression, zone, minutes)._replace(request=request)
    if kind == "interval":
        seconds = random.choice((60, 61, 90))
        return _interval(seconds)._replace(request={"expression": f"@every {seconds}s"})
    return _once(now_ms - now_ms % 1000 + random.choice((7000, 20_000, 75_000, 150_000)))


def random_primary_timetable(random):
    if random.random() < 0.5:
        seconds = random.choice((60, 150))
        return _interval(seconds)._replace(request={"schedule": f"@every {seconds}s"})
    return _cron("*/2 * * * *", "UTC", range(0, 60, 2))._replace(
        request={"schedule": "*/2 * * * *"}
    )


def _cron(expression, zone, minutes):
    def next_after(_started_ms, instant_ms):
        minute = instant_ms // 60_000 + 1
        while minute % 60 not in minutes:
            minute += 1
        return minute * 60_000

    return Timetable({"cron": expression, "timezone": zone}, next_after)


def _interval(seconds):
    def next_after(started_ms, instant_ms):
        instant_ms = max(instant_ms, started_ms)
        return instant_ms + seconds * 1000 - (instant_ms - started_ms) % (seconds * 1000)

    return Timetable({"interval_sec": seconds}, next_after)


def _once(at_ms):
    def next_after(_started_ms, instant_ms):
        return at_ms if instant_ms < at_ms else None

    return Timetable({"run_at": format_instant(at_ms)}, next_after, at_ms)
