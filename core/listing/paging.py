"""Pages of a sorted list, in both directions, at a cost that is bounded however few match."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class Position(NamedTuple):
    cursor: str = ""
    """The key that the page comes after or, going backwards, before."""
    backwards: bool = False


class Found(NamedTuple, Generic[Item]):
    items: list[Item]
    next_cursor: str | None
    previous_cursor: str | None = None


def page_of(
    candidates: Iterable[tuple[str, Item | None]], position: Position, size: int, most_read: int
) -> Found[Item]:
    """`candidates` lead away from the cursor. Each is a key, with its item if that matches.

    After `most_read` of them the page ends early, and its cursor goes on from there.
    """
    items: list[Item] = []
    nearest_key = last_key = onward = None
    for count, (key, item) in enumerate(candidates):
        if count == most_read or (item is not None and len(items) == size):
            onward = last_key
            break
        nearest_key, last_key = nearest_key or key, key
        if item is not None:
            items.append(item)
    back = nearest_key if position.cursor else None
    return Found(items[::-1], back, onward) if position.backwards else Found(items, onward, back)
