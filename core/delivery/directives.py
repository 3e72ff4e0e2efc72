"""Reading what a receiver asks for next. A malformed directive is explained, and never raised."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.base.instants import SECOND_MS, parse_instant
from agentcron.core.ports.transport import Reply
from agentcron.core.schedules.parsing import MAX_INTERVAL_SEC

MAX_NOTE_BYTES = 4096
MAX_REPLY_BYTES = 256 * 1024
TIME_FIELDS = ("next_in_sec", "next_at", "stop")
FIELDS = (*TIME_FIELDS, "note")

# Also as a malformed reply spells it: quoted twice, or in single quotes.
_NOTE_KEY = re.compile(r"""["']note\\*["']""", re.IGNORECASE)
# Models often put a number in quotes.
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]*)?")
_STEERING_KEY = re.compile(rb"""["'](?:cronjob|next_in_sec|next_at)\\*["']""")


class Directive(NamedTuple):
    next_at_ms: int | None = None
    stop: bool = False
    note: str | None = None
    problem: str | None = None
    """If it is set, nothing else is."""


def directive_in_reply(answer: Reply, now_ms: int) -> Directive | None:
    # What was cut off may have held one.
    if len(answer.body) >= MAX_REPLY_BYTES:
        return Directive(problem=f"The reply is over {MAX_REPLY_BYTES} bytes.")
    if not answer.is_whole:
        return Directive(problem="The reply was cut short, or could not be decoded.")
    if not _STEERING_KEY.search(answer.body):
        return None
    try:
        reply = json_text.decode(answer.body)
    except Refusal as refusal:
        return Directive(problem=refusal.message)
    if isinstance(reply, dict) and ("cronjob" in reply or reply.keys().isdisjoint(TIME_FIELDS)):
        return read_directive(reply.get("cronjob"), now_ms)
    return Directive(problem='Reply with a JSON object, as in {"cronjob": {"next_in_sec": 600}}.')


def read_directive(fields: object, now_ms: int) -> Directive | None:
    if fields is None:
        return None
    if not isinstance(fields, dict):
        return Directive(problem="cronjob must be a JSON object.")
    try:
        given = {name: value for name, value in fields.items() if value is not None}
        return _checked(given, now_ms) if given else None
    except Refusal as refusal:
        return Directive(problem=refusal.message)


def without_note(excerpt: str) -> str:
    """Cut a reply's excerpt where a note begins, so that the run log never shows one."""
    key = _NOTE_KEY.search(excerpt)
    return f"{excerpt[: key.end()]}…" if key else excerpt


def check_field_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in FIELDS:
            raise invalid(name, f"{name[:40]!r} is not a steering field.{near_miss(name, FIELDS)}")


def _checked(given: Mapping[str, Any], now_ms: int) -> Directive:
    check_field_names(given)
    stop, note = given.get("stop", False), given.get("note")
    if isinstance(stop, str):
        stop = {"true": True, "false": False}.get(stop.strip().lower())
    if not isinstance(stop, bool):
        raise invalid("stop", "stop must be true or false.")
    if stop + ("next_in_sec" in given) + ("next_at" in given) > 1:
        raise invalid("cronjob", "Give only one of next_in_sec, next_at and stop.")
    if note is not None and not (isinstance(note, str) and len(note.encode()) <= MAX_NOTE_BYTES):
        raise invalid("note", f"note must be a string of up to {MAX_NOTE_BYTES} bytes.")
    return Directive(_next_at_ms(given, now_ms), stop, note)


def _next_at_ms(given: Mapping[str, Any], now_ms: int) -> int | None:
    if "next_at" in given:
        at_ms = parse_instant(str(given["next_at"]), "next_at")
        if at_ms > now_ms + MAX_INTERVAL_SEC * SECOND_MS:
            raise invalid("next_at", "next_at must be within 366 days.")
        return at_ms
    if (delay_sec := given.get("next_in_sec")) is None:
        return None
    if isinstance(delay_sec, str) and _NUMBER.fullmatch(delay_sec.strip()):
        delay_sec = float(delay_sec)
    is_number = isinstance(delay_sec, int | float) and not isinstance(delay_sec, bool)
    if not (is_number and 0 <= delay_sec <= MAX_INTERVAL_SEC):
        raise invalid("next_in_sec", f"next_in_sec must be a number from 0 to {MAX_INTERVAL_SEC}.")
    return now_ms + round(float(delay_sec) * SECOND_MS)
