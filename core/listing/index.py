"""The index behind the console's lists. A shelf holds ids, in order of id and in order of name."""

import heapq
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

# Folding can lengthen a name many times over, and a store limits the size of a key.
INDEXED_CHARACTERS = 100

Order = Literal["id", "name"]


class Entry(Stored):
    key: str
    """Its order, what it is found by, and after a tab the id."""
    expires_at_ms: int | None = None

    @property
    def text(self) -> str:
        return self.key.partition("/")[2].rpartition("\t")[0]

    @property
    def id(self) -> str:
        return self.key.rpartition("\t")[2]


class Place(NamedTuple):
    shelf: str
    key: str
    expires_at_ms: int | None


SHELVES = Table("shelves", Entry, expiry=lambda entry: entry.expires_at_ms)


def folded(text: str) -> str:
    """The same for text that differs only in case, spacing or how it is composed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())[:INDEXED_CHARACTERS]


def places(
    shelves: Iterable[str], id_: str, texts: dict[Order, str | None], expires_at_ms: int | None
) -> set[Place]:
    keys = [f"{order}/{folded(text)}\t{id_}" for order, text in texts.items() if text]
    return {Place(shelf, key, expires_at_ms) for shelf in shelves for key in keys}


def move(tx: Transaction, old: set[Place], new: set[Place]) -> None:
    """It reads nothing. The record that is indexed is what orders racing moves."""
    for shelf, key, _ in sorted(old - new):
        tx.delete(SHELVES, key, shelf)
    for shelf, key, expires_at_ms in sorted(new - old):
        tx.put(SHELVES, key, Entry(key, expires_at_ms), shelf)


def browse(
    tx: Transaction,
    shelves: Collection[str],
    order: Order,
    *,
    prefix: str = "",
    past_key: str = "",
    reverse: bool = False,
    page_size: int = 32,
) -> Iterator[Entry]:
    """Several shelves as one, read as they are asked for."""
    after = f"{order}/{folded(prefix)}"
    before = f"{after}\U0010ffff"
    if past_key:
        after, before = (
            (after, min(before, past_key)) if reverse else (max(after, past_key), before)
        )
    scans = [
        tx.scan(SHELVES, shelf, after=after, before=before, reverse=reverse, page_size=page_size)
        for shelf in (shelves if after < before else ())
    ]
    return heapq.merge(*scans, key=lambda entry: entry.key, reverse=reverse)
