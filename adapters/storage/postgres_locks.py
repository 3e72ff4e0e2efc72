"""The order in which a write locks its records: by key, whether it writes or only expects them.

PostgreSQL lets newcomers share a row ahead of a writer that waits for it, and so could starve a
write to a key that every change expects. Advisory locks are fair but few. So a small write queues
on one for each of its keys, and a batch does for the keys that it expects most.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agentcron.core.ports.store import Change, Key

MAX_QUEUES = 24
"""Of each kind. PostgreSQL has room for 64 locks in a transaction, by default."""


class Step(NamedTuple):
    written_before: int
    """How many of the written keys to hold first."""
    key: Key | None = None
    is_shared: bool = False
    queues: bool = False


def lock_steps(changes: Sequence[Change], written: Sequence[Key]) -> list[Step]:
    """`written` is sorted."""
    exclusive = set(written)
    shared = Counter(key for change in changes for key in change.expect if key not in exclusive)
    queued = {key for key, _ in shared.most_common(MAX_QUEUES)}
    if len(written) <= MAX_QUEUES:
        queued |= exclusive
    steps = [
        Step(bisect_left(written, key), key, key in shared, key in queued)
        for key in sorted(queued.union(shared))
    ]
    return [*steps, Step(len(written))]
