"""Reads the hours of the day in which a job may run, as people type them."""

import re
import unicodedata

from agentcron.core.base.errors import invalid
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.phrase_grammar import Clock
from agentcron.core.schedules.phrase_times import refuse_either_half
from agentcron.core.schedules.quiet import Hours
from agentcron.core.schedules.recurrence import DAY_MINUTES

MAX_SPANS = 4
_TIME = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?)? ?(?:([ap])\.? ?(?:m\.?)?|h|uhr)?")
_BETWEEN = re.compile(r" ?(?:[-~\u2010-\u2015\u2212]+|\.\.+|to|until|till|and) ?")
_WORDS = {"noon": "12pm", "midday": "12pm", "midnight": "12am"}
_EXAMPLE = "must be a span of the day, such as 09:00-18:00, 9am-6pm or 22:00-06:00."


def read_hours(text: str) -> tuple[Hours, ...]:
    spans = re.split(r"[,;]", " ".join(unicodedata.normalize("NFKC", text).lower().split()))
    try:
        if len(spans) > MAX_SPANS:
            raise BadExpression(f"can hold {MAX_SPANS} spans at most.")
        return tuple(sorted({_span(span.strip()) for span in spans}))
    except BadExpression as error:
        raise invalid("active_hours", f"active_hours {error}") from None


def _span(text: str) -> Hours:
    ends = _BETWEEN.split(text.removeprefix("from ").removeprefix("between "))
    if len(ends) != 2:
        raise BadExpression(_EXAMPLE)
    start, end = map(_clock, ends)
    if end.minute - start.minute in (0, -DAY_MINUTES):
        raise BadExpression("ends where it starts. For the whole day, leave it out.")
    refuse_either_half((start, end))
    return start.minute % DAY_MINUTES, end.minute or DAY_MINUTES


def _clock(text: str) -> Clock:
    if not (found := _TIME.fullmatch(_WORDS.get(text, text))):
        raise BadExpression(_EXAMPLE)
    hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
    if hour * 60 + minute > DAY_MINUTES or (half and not 1 <= hour <= 12):
        raise BadExpression(f"has {text!r}, which is no time of day.")
    if half:
        return Clock(
            (hour % 12 + 12 * (half == "p")) * 60 + minute, "pm" if half == "p" else "plain"
        )
    is_open = hour <= 12 and not found[1].startswith("0")
    return Clock(hour * 60 + minute, "open" if is_open else "plain")
