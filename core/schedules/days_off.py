"""The days that a job skips: a place's public holidays, and dates of its own."""

import re
import warnings
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from msgspec import Struct

from agentcron.core.base.errors import invalid, near_miss

MAX_SKIP_DATES = 366
_DATE = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_DATES = re.compile(rf"{_DATE}(?:\s*(?:\.{{2,3}}|[-/\u2013\u2014]|to)\s*{_DATE})?", re.IGNORECASE)

DateRange = tuple[date, date]
"""Its first day and its last."""


class DaysOff(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    place: str | None = None
    """A country or a region, as in DE or DE-BY."""
    dates: tuple[DateRange, ...] = ()

    def __contains__(self, day: date) -> bool:
        return day in _days_off(self, day.year)

    @property
    def date_texts(self) -> list[str]:
        return [str(first) if first == last else f"{first}..{last}" for first, last in self.dates]


def read_place(text: str) -> str:
    """The code of a country or a region, given by its code or its name."""
    # It is slow to import, and most jobs skip no holidays.
    from holidays import country_holidays
    from holidays.registry import COUNTRIES

    codes = {_plain(name): it[1] for key, it in COUNTRIES.items() for name in (key, *it)}
    if code := codes.get(_plain(text)):
        return code
    country, *region = re.split(r"[\s,/_:\u2013-]+", text.strip(), maxsplit=1)
    if not (code := codes.get(_plain(country))):
        raise invalid(
            "skip_holidays",
            f"skip_holidays must be one country or region, such as US or DE-BY, not {text!r}."
            + near_miss(text.lower(), COUNTRIES),
        )
    calendar = country_holidays(code)
    regions = {it: it for it in calendar.subdivisions} | dict(calendar.subdivisions_aliases)
    for name, region_code in regions.items():
        if _plain(name) == _plain(region[0]):
            return f"{code}-{region_code}"
    known = ", ".join(f"{code}-{it}" for it in calendar.subdivisions)
    raise invalid(
        "skip_holidays",
        f"skip_holidays names no region of {code}. Write {code}{known and ', or one of '}{known}.",
    )


def read_dates(texts: Sequence[str]) -> tuple[DateRange, ...]:
    """Each text has dates and ranges of dates, with commas between them."""
    parts = {part.strip() for text in texts for part in re.split(r"[,;\n]", text)} - {""}
    if len(parts) > MAX_SKIP_DATES:
        raise invalid("skip_dates", f"skip_dates can hold {MAX_SKIP_DATES} dates or ranges.")
    return tuple(sorted(set(map(_date_range, sorted(parts)))))


def _date_range(text: str) -> DateRange:
    def refuse(problem: str) -> Exception:
        return invalid("skip_dates", f"skip_dates has {text[:40]!r}, which {problem}.")

    if not (found := _DATES.fullmatch(text)):
        raise refuse("is not written like 2040-12-24, or 2040-12-24..2041-01-02")
    numbers = [int(number) for number in found.groups() if number]
    try:
        first, last = date(*numbers[:3]), date(*numbers[-3:])
    except ValueError:
        raise refuse("is not in the calendar. Write the year, the month and the day") from None
    if last < first:
        raise refuse("ends before it starts")
    return first, last


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


@lru_cache(maxsize=1024)
def _days_off(days_off: DaysOff, year: int) -> frozenset[date]:
    new_year, years_end = date(year, 1, 1), date(year, 12, 31)
    ordinals: set[int] = set()
    for first, last in days_off.dates:
        ordinals.update(
            range(max(first, new_year).toordinal(), min(last, years_end).toordinal() + 1)
        )
    own = frozenset(map(date.fromordinal, ordinals))
    return own | _holidays(days_off.place, year) if days_off.place else own


@lru_cache(maxsize=1024)
def _holidays(place: str, year: int) -> frozenset[date]:
    from holidays import country_holidays

    country, _, region = place.partition("-")
    with warnings.catch_warnings(action="ignore"):  # Of far years, whose feasts are not yet fixed.
        return frozenset(country_holidays(country, subdiv=region or None, years=year))
