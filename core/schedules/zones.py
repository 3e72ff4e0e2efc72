"""Time zones and their clock changes, read from `tzdata` so that every machine agrees."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple
from zoneinfo import ZoneInfo

from agentcron.core.base.errors import invalid, near_miss
from agentcron.core.base.instants import DAY_MS, SECOND_MS, to_datetime

# The closest two changes of any zone since 1970 are almost seven days apart.
_PROBE_MS = 3 * DAY_MS
_BLOCK_MS = 122 * _PROBE_MS
_LONGEST_NAME = 64
_OFFSET = re.compile(r"[a-z]{0,4}_?[+-]_?\d[\d:.]*")
# A near miss by spelling would send these to the wrong continent.
_ABBREVIATIONS = {
    "UTC": ("z",),
    "America/New_York": ("et", "edt", "eastern"),
    "America/Chicago": ("ct", "cst", "cdt", "central"),
    "America/Denver": ("mt", "mdt", "mountain"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific"),
    "Europe/London": ("bst",),
    "Europe/Berlin": ("cest",),
    "Asia/Kolkata": ("ist",),
    "Asia/Tokyo": ("jst",),
    "Australia/Sydney": ("aest", "aedt"),
}


class ClockChange(NamedTuple):
    at_ms: int
    old_offset_ms: int
    new_offset_ms: int

    @property
    def jump_ms(self) -> int:
        """Positive when local times are skipped, negative when they repeat."""
        return self.new_offset_ms - self.old_offset_ms


def canonical_zone(name: str, field: str) -> str:
    """The IANA spelling of a zone name that was typed in any case."""
    typed = name.strip()
    if canonical := _names().get(typed.lower()):
        return canonical
    shown = typed[:_LONGEST_NAME]
    raise invalid(field, f"{field} must be an IANA time zone, not {shown!r}.{_advice(shown)}")


@cache
def load_zone(name: str) -> ZoneInfo:
    with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as data:
        return ZoneInfo.from_file(data, key=name)


def local_time(zone: str, instant_ms: int) -> datetime:
    return to_datetime(instant_ms).astimezone(load_zone(zone))


def offset_ms_at(zone: str, instant_ms: int) -> int:
    offset = local_time(zone, instant_ms).utcoffset()
    assert offset is not None
    return offset // timedelta(milliseconds=1)


def clock_changes(zone: str, start_ms: int, end_ms: int) -> Iterator[ClockChange]:
    """The changes with start <= instant < end, oldest first."""
    for block in range((start_ms - 1) // _BLOCK_MS, end_ms // _BLOCK_MS + 1):
        for change in _changes_in_block(zone, block):
            if start_ms <= change.at_ms < end_ms:
                yield change


@lru_cache(maxsize=8192)
def _changes_in_block(zone: str, block: int) -> tuple[ClockChange, ...]:
    """`zoneinfo` does not list its changes, so they are found by probing the offset."""
    changes = []
    old_ms = offset_ms_at(zone, block * _BLOCK_MS)
    for from_ms in range(block * _BLOCK_MS, (block + 1) * _BLOCK_MS, _PROBE_MS):
        new_ms = offset_ms_at(zone, from_ms + _PROBE_MS)
        if new_ms != old_ms:
            changes.append(ClockChange(_first_second_at(zone, new_ms, from_ms), old_ms, new_ms))
        old_ms = new_ms
    return tuple(changes)


def _first_second_at(zone: str, offset_ms: int, from_ms: int) -> int:
    seconds = range(from_ms, from_ms + _PROBE_MS + 1, SECOND_MS)
    return seconds[bisect_left(seconds, True, key=lambda at: offset_ms_at(zone, at) == offset_ms)]


@cache
def _names() -> dict[str, str]:
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): name for name in names if name != "Factory"}


def _advice(typed: str) -> str:
    word = "_".join(typed.lower().split())
    if _OFFSET.fullmatch(word):
        return " An offset does not follow clock changes: name a place, such as 'America/New_York'."
    for name, abbreviations in _ABBREVIATIONS.items():
        if word.partition("_")[0] in abbreviations:
            return f" Abbreviations are ambiguous: name a place, such as {name!r}."
    # The shortest name wins a city: America/Cordoba and America/Argentina/Cordoba are one zone.
    by_city = {
        key.rpartition("/")[2]: name
        for key, name in sorted(_names().items(), key=lambda item: -len(item[0]))
    }
    for city in get_close_matches(word.rpartition("/")[2], by_city, n=1, cutoff=0.8):
        return f" Did you mean {_names().get(word, by_city[city])!r}?"
    suggestion = near_miss(word, _names().values()) if "/" in word else ""
    return suggestion or " Use a name such as 'Europe/Berlin' or 'UTC'."
