"""Finds jobs and agents by the start of their id, or by the starts of any of their words."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from agentcron.core.listing.index import Entry, browse, folded
from agentcron.core.listing.paging import Position
from agentcron.core.listing.words import has_each, words_in
from agentcron.core.storage.transaction import Transaction

# Any shorter, and "0" would find every job.
SHORTEST_ID_PREFIX = 4
_WORDS_WEIGHED = 5
_ENTRIES_WEIGHED = 200


class Query:
    """`kind` is what ids begin with, such as "job_". It need not be typed."""

    def __init__(self, text: str, kind: str = "") -> None:
        typed = folded(text)
        is_long_enough = len(typed) >= SHORTEST_ID_PREFIX
        self._id_prefix = kind + typed.removeprefix(kind) if is_long_enough else ""
        self._starts = words_in(text)
        self._lead = ""

    def entries(
        self, tx: Transaction, by_id: list[str], by_word: list[str], position: Position
    ) -> Iterator[Entry]:
        """The entries that may match, from these sections. `is_found_at` says which do.

        By id, and then by word. "id/" sorts before "word/", so one cursor serves both.
        """
        cursor, backwards = position
        self._lead = self._rarest(tx, by_word, cursor)
        read = partial(browse, tx, past_key=cursor, reverse=backwards)
        parts = [
            read(by_id if self._id_prefix else [], "id", prefix=self._id_prefix),
            read(by_word if self._lead else [], "word", prefix=self._lead),
        ]
        return chain.from_iterable(reversed(parts) if backwards else parts)

    def matches(self, id_: str, words: list[str]) -> bool:
        return self._matches_id(id_) or has_each(words, self._starts)

    def is_found_at(self, entry: Entry, words: list[str]) -> bool:
        """Whether it matches, and this is the first of its entries that lead to it."""
        if self._matches_id(entry.id):
            return entry.key.startswith("id/")
        first = min((word for word in words if word.startswith(self._lead)), default=None)
        return entry.text == first and has_each(words, self._starts)

    def _matches_id(self, id_: str) -> bool:
        return bool(self._id_prefix) and id_.lower().startswith(self._id_prefix)

    def _rarest(self, tx: Transaction, sections: list[str], cursor: str) -> str:
        """The typed word with the fewest entries. Later pages keep to that of the first."""

        def count(start: str) -> int:
            found = browse(tx, sections, "word", prefix=start, page_size=_ENTRIES_WEIGHED)
            return len(list(islice(found, _ENTRIES_WEIGHED)))

        # "in" adds nothing to "invoice", and the cursor would not tell which had led.
        starts = [
            start
            for start in self._starts
            if not any(other != start and other.startswith(start) for other in self._starts)
        ]
        starts = [start for start in starts if cursor.startswith(f"word/{start}")] or starts
        starts = sorted(starts, key=len, reverse=True)[:_WORDS_WEIGHED]
        return min(starts, key=count) if len(starts) > 1 else "".join(starts)
