"""The words of a phrase, each in one spelling, and a cursor that reads them in order."""

import re
from collections.abc import Container
from typing import NamedTuple

from agentcron.core.schedules.fields import LAST, MONTH_NAMES, WEEKDAY_NAMES, BadExpression

MAX_PHRASE_LENGTH = 200

WEEKDAYS = {name.lower(): number for number, name in enumerate(WEEKDAY_NAMES)}
MONTHS = {name.lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": LAST}

_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_NAMES = [
    *f"{_ONES} {_TEENS}".split(),
    *(tens + ones for tens in _TENS.split() for ones in ["", *_ONES.split()]),
]
_OTHER_SPELLINGS = {
    "every": "each",
    "and": "& +",
    "at": "@",
    "to": "- \u2010 \u2011 \u2013 \u2014 \u2212 through thru till until",
    "a": "an",
    "noon": "midday",
    "daily": "everyday",
    "yearly": "annually",
    "starting": "beginning",
    "weekday": "weekdays workday workdays businessday businessdays workingday workingdays",
    "weekend": "weekends",
    "second": "s sec secs seconds",
    "minute": "m min mins minutes",
    "hour": "h hr hrs hours",
    "day": "d days",
    "week": "w wk wks weeks",
    "month": "months",
    "year": "years",
    ",": ":",
}
SPELLINGS = {
    **{other: word for word, others in _OTHER_SPELLINGS.items() for other in others.split()},
    **{name: str(number) for number, name in enumerate(_NUMBER_NAMES, 1)},
    **{name[:3]: name for name in (*WEEKDAYS, *MONTHS)},
    **{f"{name}s": name for name in WEEKDAYS},
    **{"tues": "tuesday", "weds": "wednesday", "thur": "thursday", "thurs": "thursday"},
    "sept": "september",
}
_WORD = re.compile(
    r"""
    [0-9]{4}-[0-9]{2}-[0-9]{2}
    | [0-9]+(?:st|nd|rd|th)\b
    | (?<=at\s)[0-9]{1,2}h[0-5][0-9]\b
    | [a-z]{3,5}ty[\s-](?:one|two|three|four|five|six|seven|eight|nine)\b
    | :?[0-9]+(?:[:./][0-9]+)*
    | [ap]\.\s?m\b\.?
    | o['\u2019]clock
    | (?:business|working|work|week)[\s-]days?\b
    | bi-[a-z]+
    | [^\W\d_]+\.?
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


class _Word(NamedTuple):
    spelling: str
    typed: str


class Words:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_PHRASE_LENGTH:
            raise BadExpression(f"must be at most {MAX_PHRASE_LENGTH} characters long.")
        self._words = [_Word(_spelling(typed), typed) for typed in _WORD.findall(text)]
        self.place = 0

    def peek(self, ahead: int = 0) -> str:
        """A word that is yet to be read, or nothing after the last."""
        place = self.place + ahead
        return self._words[place].spelling if place < len(self._words) else ""

    def pop(self) -> str:
        self.place += 1
        return self.peek(-1)

    def take(self, *phrases: str) -> bool:
        """Read one of these phrases, if it comes next."""
        for phrase in phrases:
            if self.has(phrase):
                self.place += len(phrase.split())
                return True
        return False

    def has(self, phrase: str, ahead: int = 0) -> bool:
        return all(self.peek(at) == word for at, word in enumerate(phrase.split(), ahead))

    def count_of(self, words: Container[str]) -> int:
        """How many of the next words in a row are among these."""
        count = 0
        while self.peek(count) in words:
            count += 1
        return count

    def typed(self, place: int) -> str:
        return self._words[place].typed

    def refusal(self, advice: str, place: int | None = None) -> BadExpression:
        """A refusal at the next word, or at the one in `place`."""
        place = self.place if place is None else place
        if place < len(self._words):
            return BadExpression(f"is not understood at {self.typed(place)!r}. {advice}")
        after = f"stops short after {self.typed(-1)!r}" if self._words else "is empty"
        return BadExpression(f"{after}. {advice}")


def _spelling(typed: str) -> str:
    word = typed.lower()
    if word[0].isalpha():
        word = re.sub(r"[\s.'\u2019-]", "", word)
    return SPELLINGS.get(word, word)
