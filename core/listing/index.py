"""The index behind lists. A section holds ids, in one or more orders."""

import heapq
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

# Folding can lengthen a name many times over, and a store limits the size of a key.
INDEXED_CHARACTERS = 100

Order = Literal["id", "name", "word", "facet", "worst"]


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
    section: str
    key: str
    expires_at_ms: int | None


INDEX = Table("index", Entry, expiry=lambda entry: entry.expires_at_ms)


def folded(text: str) -> str:
    """The text with case, spacing and the way that its letters are composed evened out."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())[:INDEXED_CHARACTERS]


def entry_key(order: Order, text: str, id_: str) -> str:
    return f"{order}/{folded(text)}\t{id_}"


def places(
    sections: Iterable[str], id_: str, texts: Iterable[tuple[Order, str]], expires_at_ms: int | None
) -> set[Place]:
    keys = [entry_key(order, text, id_) for order, text in texts]
    return {Place(section, key, expires_at_ms) for section in sections for key in keys}


def move(tx: Transaction, old: set[Place], new: set[Place]) -> None:
    """Move entries. It reads nothing: the record that they point to orders racing moves."""
    for section, key, _ in sorted(old - new):
        tx.delete(INDEX, key, section)
    for section, key, expires_at_ms in sorted(new - old):
        tx.put(INDEX, key, Entry(key, expires_at_ms), section)


def browse(
    tx: Transaction,
    sections: Collection[str],
    order: Order,
    *,
    prefix: str = "",
    past_key: str = "",
    reverse: bool = False,
    page_size: int = 32,
) -> Iterator[Entry]:
    """The entries of several sections as one sorted list, read as they are asked for."""
    after = f"{order}/{folded(prefix)}"
    before = f"{after}\U0010ffff"
    if past_key:
        after, before = (
            (after, min(before, past_key)) if reverse else (max(after, past_key), before)
        )
    scans = [
        tx.scan(INDEX, section, after=after, before=before, reverse=reverse, page_size=page_size)
        for section in (sections if after < before else ())
    ]
    return heapq.merge(*scans, key=lambda entry: entry.key, reverse=reverse)
