"""What a phrase says, before the time now and the zone are known.

A phrase is clauses in any order: how often, on which days, and at what time. Each word must belong
to a clause, and no clause may say again what another has said.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from agentcron.core.base.errors import near_miss
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.phrase_words import MONTHS, ORDINALS, SPELLINGS, WEEKDAYS, Words
from agentcron.core.schedules.recurrence import BUSINESS_DAYS, DAY_MINUTES, Unit

UNIT_SEC = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}

_PERIODS: dict[str, Unit] = {"day": "day", "week": "week", "month": "month", "year": "year"}
_ADVERBS: dict[str, tuple[int, Unit]] = {
    "daily": (1, "day"),
    "weekly": (1, "week"),
    "fortnightly": (2, "week"),
    "monthly": (1, "month"),
    "yearly": (1, "year"),
}
_DAY_SETS = {"weekday": BUSINESS_DAYS, "weekend": (0, 6)}
_PARTS_OF_DAY = ("morning", "afternoon", "evening", "night")
_MINUTES_FROM_AN_HOUR = {
    "half past": 30,
    "quarter past": 15,
    "a quarter past": 15,
    "quarter to": -15,
    "a quarter to": -15,
}
_AMOUNT = re.compile(r"[0-9]+(\.[0-9]{1,2})?")
_CLOCK = re.compile(r"([0-9]{1,2})(?:[:.h]([0-5][0-9])(?::00)?)?")
_ISO_DATE = re.compile(r"([0-9]{4})-([0-9]{2})-([0-9]{2})")
_DAY_NUMBER = re.compile(r"(0?[1-9]|[12][0-9]|3[01])(st|nd|rd|th)?")
_EXAMPLES = "Write something like 'weekdays at 9:00', 'every 90 minutes' or 'tomorrow at 5pm'."
_ONE_TIMETABLE = "It does not go with what comes before. Two timetables need two jobs."
_ADVICE = {
    "biweekly": "It has two meanings: write 'every other Friday' or 'every Monday and Thursday'.",
    "bimonthly": "It has two meanings: write 'every 2 months on the 1st' or 'monthly on the 1st "
    "and 15th'.",
    "twice": "Name the days or the times, as in 'every day at 9:00 and 17:00'.",
    r"utc|gmt|z|[a-z]{1,2}[sd]t|[ecmp]t|cet|europe|america|asia": "Give the time zone separately.",
    r"[0-9]+([/.][0-9]+){2}|[0-9]+/[0-9]+": "Write a date as 2040-05-06 or as '6 May'.",
    "holidays?": "Leave holidays out of the phrase, and give skip_holidays.",
}
_OTHER_WORDS = ("hourly", "today", "tomorrow", "midnight", "other", "between", "except", "next")
_KNOWN_WORDS = sorted(
    word
    for word in {
        *SPELLINGS,
        *SPELLINGS.values(),
        *ORDINALS,
        *_ADVERBS,
        *_PARTS_OF_DAY,
        *_OTHER_WORDS,
    }
    if len(word) > 3
)


class Clock(NamedTuple):
    minute: int
    """From midnight."""
    form: str
    """`open` if it could be in either half of the day, or else `pm`, `midnight` or `plain`."""


class Day(NamedTuple):
    """One day: a number of days from today, the next given weekday from there, or a date."""

    days_ahead: int = 0
    weekday: int | None = None
    date: tuple[int | None, int, int] | None = None
    """The year if it was given, the month and the day."""


@dataclass
class Said:
    repeats: bool = False
    delay_sec: int | None = None
    step_sec: int | None = None
    period: tuple[int, Unit] | None = None
    day: Day | None = None
    starting: Day | None = None
    weekdays: tuple[int, ...] | None = None
    but_weekdays: tuple[int, ...] | None = None
    nth_weekdays: tuple[tuple[int, int], ...] | None = None
    nth_business_days: tuple[int, ...] | None = None
    month_days: tuple[int, ...] | None = None
    months: tuple[int, ...] | None = None
    times: tuple[Clock, ...] | None = None
    window: tuple[Clock, ...] | None = None
    minute_of_hour: int | None = None
    part_of_day: str | None = None


_DAYS = ("day", "weekdays", "nth_weekdays", "nth_business_days", "month_days")
_REPEATING = ("step_sec", "period", "starting", "but_weekdays", "months", "window")
# Of each group, a phrase may have only one.
_RIVALS = (
    _DAYS,
    ("times", "window"),
    ("times", "step_sec"),
    ("times", "minute_of_hour"),
    ("window", "minute_of_hour"),
    ("step_sec", "part_of_day"),
    *(("delay_sec", other) for other in (*_DAYS, *_REPEATING, "minute_of_hour")),
)


def read_clauses(text: str) -> Said:
    return _Reader(Words(text)).read()


class _Reader:
    def __init__(self, words: Words) -> None:
        self.words, self.said, self.clause_place = words, Said(), 0

    def read(self) -> Said:
        self.words.take("run")
        while True:
            self.clause_place = self.words.place
            self.clause()
            self.words.take(",")
            if not self.words.peek():
                return self.said

    def say(self, name: str, value: Any) -> None:
        rivals = {name}.union(*(group for group in _RIVALS if name in group))
        if any(getattr(self.said, rival) is not None for rival in rivals):
            raise self.words.refusal(_ONE_TIMETABLE, self.clause_place)
        setattr(self.said, name, value)

    def unknown(self, advice: str = _EXAMPLES) -> BadExpression:
        word = self.words.peek()
        for shape, special in _ADVICE.items():
            if word not in _KNOWN_WORDS and re.fullmatch(shape, word):
                return self.words.refusal(special)
        hint = "" if word in _KNOWN_WORDS or len(word) < 4 else near_miss(word, _KNOWN_WORDS)
        return self.words.refusal(advice + hint)

    def listed(self, is_item: Callable[[int], bool], *fillers: str) -> Iterator[None]:
        """Yields before each item of a list, having read the commas and "and" before it."""
        while True:
            yield
            gap = self.words.count_of((",", "and", "/", *fillers))
            if not is_item(gap) or (gap == 0 and self.words.peek() not in WEEKDAYS):
                return
            self.words.place += gap

    def clause(self) -> None:
        words, word = self.words, self.words.peek()
        if words.take("every", "once every", "once a"):
            self.said.repeats = True
            self.every()
        elif words.take("hourly"):
            self.say("step_sec", UNIT_SEC["hour"])
        elif word in _ADVERBS:
            self.say("period", _ADVERBS[words.pop()])
        elif words.take("nightly"):
            self.say("period", (1, "day"))
            self.say("part_of_day", "night")
        elif words.take("tonight"):
            self.say("day", Day())
            self.say("part_of_day", "night")
        elif words.take("on the hour"):
            self.say("minute_of_hour", 0)
        elif words.take("in the", "at", "") and words.peek().removesuffix("s") in _PARTS_OF_DAY:
            self.say("part_of_day", words.pop().removesuffix("s"))
        else:
            words.place = self.clause_place
            self.clause_with_preposition()

    def clause_with_preposition(self) -> None:
        words = self.words
        if words.take("of", "in the"):
            self.month_of()
        elif words.take("in", "after"):
            if words.peek() in MONTHS:
                self.months()
            else:
                self.say("delay_sec", self.duration())
        elif words.take("at"):
            self.at()
        elif words.take("from", "between"):
            self.days() if words.peek() in WEEKDAYS else self.window()
        elif words.take("starting"):
            words.take("on", "from")
            self.say("starting", self.day(is_start=True))
        elif words.take("except", "but not"):
            words.take("on", "for")
            self.say("but_weekdays", self.weekdays())
        elif words.take("on"):
            self.days()
        elif words.peek() == "and" and words.place:
            raise words.refusal(_ONE_TIMETABLE)
        elif self.is_duration():
            self.say("delay_sec", self.duration())
            if not words.take("from now"):
                raise words.refusal("Put 'in' or 'every' before it.", self.clause_place)
        elif self.is_time(0):
            is_window = words.peek(1 + (words.peek(1) in ("am", "pm"))) == "to"
            self.window() if is_window else self.at()
        else:
            self.days()

    # How often

    def every(self) -> None:
        words = self.words
        if words.take("fortnight"):
            self.say("period", (2, "week"))
        elif words.take("other"):
            self.every_nth(2)
        elif self.is_nth_unit():
            self.every_nth(self.ordinal())
        elif words.peek() in _PERIODS:
            self.say("period", (1, _PERIODS[words.pop()]))
        elif words.peek().isascii() and words.peek().isdigit() and words.peek(1) in _PERIODS:
            self.every_few_periods()
        elif words.peek() in UNIT_SEC and (words.peek() != "second" or not words.peek(1)):
            self.say("step_sec", UNIT_SEC[words.pop()])
        elif words.take("quarter hour", "quarter of a hour"):
            self.say("step_sec", 15 * 60)
        elif self.is_duration() or (_AMOUNT.fullmatch(words.peek()) and not self.is_date(0)):
            self.say("step_sec", self.duration())
        elif words.peek() in _PARTS_OF_DAY:
            self.say("period", (1, "day"))
        else:
            self.days(after_every=True)

    def is_nth_unit(self) -> bool:
        """As in "every third day", but not "every third day of the month" or "every last day"."""
        word, noun, after = (self.words.peek(ahead) for ahead in range(3))
        is_count = self.is_ordinal(0) and word not in ("first", "1st", "last")
        return is_count and noun in (*_PERIODS, "minute", "hour") and after not in ("of", "in")

    def every_nth(self, count: int) -> None:
        words = self.words
        if words.peek() in _PERIODS:
            self.say("period", (count, _PERIODS[words.pop()]))
        elif words.peek() in ("minute", "hour"):
            self.say("step_sec", count * UNIT_SEC[words.pop()])
        elif words.peek() == "weekday":
            raise words.refusal("Name the days, as in 'every Monday, Wednesday and Friday'.")
        else:
            self.say("period", (count, "week"))
            self.say("weekdays", self.weekdays())

    def every_few_periods(self) -> None:
        words = self.words
        if words.peek(1) in UNIT_SEC and self.is_duration(2 + (words.peek(2) == "and")):
            self.say("step_sec", self.duration())
        elif not int(words.peek()):
            raise words.refusal("Use a number from 1 up.")
        else:
            self.say("period", (int(words.pop()), _PERIODS[words.pop()]))

    def is_duration(self, ahead: int = 0) -> bool:
        amount, unit = self.words.peek(ahead), self.words.peek(ahead + 1)
        is_amount = amount == "a" or bool(_AMOUNT.fullmatch(amount))
        return (amount == "half" and unit != "past") or (is_amount and unit in UNIT_SEC)

    def duration(self) -> int:
        words, total, last_unit_sec = self.words, Fraction(0), None
        while True:
            if words.take("half a", "a half", "half"):
                amount = Fraction(1, 2)
            elif words.take("a"):
                amount = Fraction(1)
            elif _AMOUNT.fullmatch(words.peek()):
                amount = Fraction(words.pop())
            else:
                raise self.unknown("Write a length of time, as in '20 minutes'.")
            unit_sec = UNIT_SEC.get(words.peek())
            if unit_sec is None or (last_unit_sec and unit_sec >= last_unit_sec):
                raise self.unknown("Use weeks, days, hours, minutes or seconds, in that order.")
            words.pop()
            total, last_unit_sec = total + amount * unit_sec, unit_sec
            if words.take("and a half"):
                total += Fraction(unit_sec, 2)
            gap = words.count_of((",", "and"))
            if not self.is_duration(gap):
                return round(total)
            words.place += gap

    # At what time

    def at(self) -> None:
        words = self.words
        if re.fullmatch(":[0-5][0-9]", words.peek()):
            self.say("minute_of_hour", int(words.pop()[1:]))
        elif re.fullmatch("[0-5]?[0-9]", words.peek()) and "past" in (words.peek(1), words.peek(2)):
            self.say("minute_of_hour", int(words.pop()))
            words.take("minute")
            if not words.take("past the hour", "past"):
                raise self.unknown()
            if self.is_time(0):
                raise words.refusal("Write the time in figures, as in 9:15.")
        else:
            self.say("times", tuple(self.clock() for _ in self.listed(self.is_time, "at")))

    def window(self) -> None:
        start = self.clock()
        if not self.words.take("to", "and"):
            raise self.unknown("Give both ends, as in 'from 9:00 to 17:00'.")
        self.say("window", (start, self.clock()))

    def is_time(self, ahead: int) -> bool:
        if any(self.words.has(phrase, ahead) for phrase in _MINUTES_FROM_AN_HOUR):
            return True
        word = self.words.peek(ahead)
        is_clock = word in ("noon", "midnight") or bool(_CLOCK.fullmatch(word))
        return is_clock and not self.is_date(ahead) and not self.is_duration(ahead)

    def clock(self) -> Clock:
        words = self.words
        minutes = next((it for said, it in _MINUTES_FROM_AN_HOUR.items() if words.take(said)), 0)
        place, (minute, form) = words.place, self.plain_clock()
        if minutes and minute % 60:
            raise words.refusal("Write a whole hour, as in 'half past nine'.", place)
        is_before_midnight = minutes < 0 and form == "midnight"
        return Clock((minute + minutes) % DAY_MINUTES, "plain" if is_before_midnight else form)

    def plain_clock(self) -> Clock:
        words, place = self.words, self.words.place
        if words.take("noon", "12 noon"):
            return Clock(12 * 60, "plain")
        if words.take("midnight", "12 midnight"):
            return Clock(0, "midnight")
        if not (match := _CLOCK.fullmatch(words.peek())):
            raise self.unknown("Write a time such as 9:30, 17:00, 5pm or noon.")
        words.pop()
        words.take("oclock")
        hour, minute = int(match[1]), int(match[2] or 0)
        if words.peek() in ("am", "pm"):
            if not 1 <= hour <= 12:
                raise words.refusal("With am or pm, the hour is from 1 to 12.", place)
            is_pm = words.pop() == "pm"
            return Clock((hour % 12 + 12 * is_pm) * 60 + minute, "pm" if is_pm else "plain")
        if hour > 23:
            raise words.refusal("An hour is from 0 to 23.", place)
        is_open = hour <= 12 and not match[1].startswith("0")
        return Clock(hour * 60 + minute, "open" if is_open else "plain")

    # On which days

    def days(self, *, after_every: bool = False) -> None:
        words = self.words
        words.take("the")
        word = words.peek()
        if word in WEEKDAYS and self.is_date(gap := 1 + (words.peek(1) == ",")):
            words.place += gap
            self.say("day", self.day()._replace(weekday=WEEKDAYS[word]))
        elif word in WEEKDAYS or word in _DAY_SETS:
            self.say("weekdays", self.weekdays())
        elif word in MONTHS and not _DAY_NUMBER.fullmatch(words.peek(1)):
            self.months()
        elif self.is_date(0) or word in ("today", "tomorrow", "next", "this"):
            self.say("day", self.day())
        elif words.take("day after tomorrow"):
            self.say("day", Day(2))
        elif words.take("day"):
            numbers = [self.day_number() for _ in self.listed(self.is_day_number)]
            self.say("month_days", tuple(sorted(set(numbers))))
        elif self.is_ordinal(0):
            self.counted_days(after_every)
        else:
            raise self.unknown()

    def weekdays(self) -> tuple[int, ...]:
        words, found = self.words, set[int]()
        for _ in self.listed(self.is_weekday, "on", "every"):
            if words.peek() in _DAY_SETS:
                found.update(_DAY_SETS[words.pop()])
                continue
            first = last = self.weekday()
            self.said.repeats |= words.typed(words.place - 1).lower().endswith("days")
            if words.take("to"):
                last = self.weekday()
            found.update((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
        self.said.repeats |= len(found) > 1
        return tuple(sorted(found))

    def is_weekday(self, ahead: int) -> bool:
        return self.words.peek(ahead) in WEEKDAYS or self.words.peek(ahead) in _DAY_SETS

    def weekday(self) -> int:
        if self.words.peek() not in WEEKDAYS:
            raise self.unknown("Name a day of the week.")
        return WEEKDAYS[self.words.pop()]

    def is_ordinal(self, ahead: int) -> bool:
        word = self.words.peek(ahead)
        return word in ORDINALS or (self.is_day_number(ahead) and not word.isdigit())

    def ordinal(self) -> int:
        return ORDINALS[self.words.pop()] if self.words.peek() in ORDINALS else self.day_number()

    def counted_days(self, after_every: bool) -> None:
        """As in "the 1st and 15th", "the last Friday" or "the first business day"."""
        words, place = self.words, self.words.place
        counts = {self.ordinal() for _ in self.listed(self.is_ordinal, "the", "on")}
        noun, is_in_month = words.peek(), words.peek(1) in ("of", "in")
        has_noun = noun in WEEKDAYS or noun == "weekday"
        if after_every and has_noun and len(counts) == 1 and max(counts) > 1 and not is_in_month:
            raise words.refusal(
                "It has two meanings: write an interval, as in 'every 2 weeks on Friday', or a "
                "day of the month, as in 'the second Friday of the month'.",
                place,
            )
        if noun in WEEKDAYS and max(counts) > 5:
            raise words.refusal("A month has at most five of each day of the week.", place)
        if noun in WEEKDAYS:
            day = self.weekday()
            self.say("nth_weekdays", tuple((count, day) for count in sorted(counts)))
        elif words.take("weekday"):
            self.say("nth_business_days", tuple(sorted(counts)))
        else:
            words.take("day")
            self.say("month_days", tuple(sorted(counts)))

    def month_of(self) -> None:
        words = self.words
        if words.take("the month", "month", "a month", "every month"):
            self.said.repeats = True
            if self.said.period is None or self.said.period[1] != "month":
                self.say("period", (1, "month"))
        elif words.peek() in MONTHS:
            self.months()
        elif words.take("every"):
            self.said.repeats = True
            self.every()
        else:
            words.take("the")
            raise self.unknown("Write 'of the month', or name a month.")

    def months(self) -> None:
        words, found = self.words, set[int]()
        for _ in self.listed(lambda ahead: words.peek(ahead) in MONTHS):
            first = last = self.month()
            if words.take("to"):
                last = self.month()
            found.update((first + ahead - 1) % 12 + 1 for ahead in range((last - first) % 12 + 1))
        self.say("months", tuple(sorted(found)))

    def month(self) -> int:
        if self.words.peek() not in MONTHS:
            raise self.unknown("Name a month.")
        return MONTHS[self.words.pop()]

    def is_day_number(self, ahead: int) -> bool:
        is_time = self.words.peek(ahead + 1) in ("am", "pm", "oclock")
        return bool(_DAY_NUMBER.fullmatch(self.words.peek(ahead))) and not is_time

    def day_number(self) -> int:
        if not (match := _DAY_NUMBER.fullmatch(self.words.peek())):
            raise self.unknown("A day of the month is from 1 to 31.")
        self.words.pop()
        return int(match[1])

    def is_date(self, ahead: int) -> bool:
        first, second, third = (self.words.peek(ahead + more) for more in range(3))
        if self.is_day_number(ahead):
            return (third if second == "of" else second) in MONTHS
        return first in MONTHS or bool(_ISO_DATE.fullmatch(first))

    def day(self, *, is_start: bool = False) -> Day:
        words = self.words
        if words.take("today"):
            return Day()
        if words.take("tomorrow"):
            return Day(1)
        if words.take("next"):
            return Day(1, self.weekday())
        if words.take("this") or (is_start and words.peek() in WEEKDAYS):
            return Day() if words.peek() in _PARTS_OF_DAY else Day(0, self.weekday())
        if iso := _ISO_DATE.fullmatch(words.peek()):
            words.pop()
            return Day(date=(int(iso[1]), int(iso[2]), int(iso[3])))
        if words.peek() in MONTHS:
            month, day = self.month(), self.day_number()
        elif self.is_date(0):
            day = self.day_number()
            words.take("of")
            month = self.month()
        else:
            raise self.unknown("Write a date as 2040-05-06 or as '6 May'.")
        gap = words.count_of((",",))
        if not re.fullmatch("[0-9]{4}", words.peek(gap)):
            return Day(date=(None, month, day))
        words.place += gap
        return Day(date=(int(words.pop()), month, day))
