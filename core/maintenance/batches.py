"""What the commands that walk a whole store share."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from agentcron.core.ports.store import Record, Tally

BATCH_CHARACTERS = 2**20

Progress = Callable[[str, int], None]
"""Told of each row: the stage, and how many rows that stage has seen."""

_Row = TypeVar("_Row", bound=Record | Tally)


def batches(rows: Iterable[_Row], max_rows: int) -> Iterator[list[_Row]]:
    """Group rows into batches that are bounded in size as well as in number."""
    batch: list[_Row] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += sum(len(field) for field in (*row.key, *row) if isinstance(field, str))
        if len(batch) == max_rows or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
