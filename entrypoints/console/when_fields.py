"""A schedule as one line and a zone, and refusals that name a form's fields and not the API's."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from agentcron.core.base.errors import Refusal
from agentcron.core.schedules.schedule import Cron, Interval, Once, Rule, Schedule, phrase_of
from agentcron.core.schedules.zones import local_time

_UNITS_SEC = {"hour": 3600, "minute": 60, "second": 1}
_ADVICE = {
    "use interval_sec instead of cron": "write a phrase, such as 'every 90 minutes'",
    "use run_at": "write a phrase, such as 'tomorrow at 9'",
    "Give the zone in timezone": "Give the time zone separately",
    "use starts_at and ends_at": "leave it out",
}

Names = Mapping[str, tuple[str, str]]
"""For each field of the API, the form's field and the words for it."""


def schedule_line(schedule: Schedule, zone: str) -> str:
    """What was typed for the schedule, or a phrase that means it.

    A timer shows its date, as "tomorrow" no longer means the day that it did.
    """
    if not isinstance(schedule, Once) and (phrase := phrase_of(schedule)):
        return " ".join(phrase.text.split())
    match schedule:
        case Cron(expression=text) | Rule(rrule=str(text)):
            return " ".join(text.split())
        case Interval(interval_sec=interval_sec):
            unit = next(unit for unit, sec in _UNITS_SEC.items() if interval_sec % sec == 0)
            count = interval_sec // _UNITS_SEC[unit]
            return f"every {unit}" if count == 1 else f"every {count} {unit}s"
        case Once(run_at_ms=at_ms):
            return f"{local_time(zone, at_ms):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    return ""


@contextmanager
def worded_for_form(names: Names) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        field = str(refusal.details.get("field", ""))
        if field not in names:
            raise
        refusal.details["field"], words = names[field]
        # The API's name opens most messages. Later on it may be a plain word, unless it has a dot.
        message = refusal.message
        for theirs, ours in _ADVICE.items():
            message = message.replace(theirs, ours)
        opening, _, rest = message.partition(" ")
        rest = re.sub(
            r"\b(schedule|watch)\.\w+",
            lambda found: names[found[0]][1].lower() if found[0] in names else found[0],
            rest,
        )
        refusal.message = f"{words} {rest}" if opening == field else f"{words}: {opening} {rest}"
        raise
