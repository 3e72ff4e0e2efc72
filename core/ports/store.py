"""The storage port: ordered, versioned records with a wake time and an expiry, and tallies.

A store knows nothing of jobs, reads no clock and expires nothing by itself. Times are integer
milliseconds. Keys, versions, lanes and bodies are text without NUL or lone surrogates, and sort
keys are ordered by their UTF-8 bytes. Records and tallies have separate key spaces.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

Key = tuple[str, str]
"""A partition, and a sort key within it."""


class StoreUnavailable(Exception):
    """The store failed or passed its deadline. A write may or may not have happened.

    The text goes to the log, so it holds no password and no stored data.
    """


class StoreNeedsRepair(StoreUnavailable):
    """Waiting alone will not help, as with a full disk.

    The text names the cause and the fix. API callers see it, so it holds no path or host either.
    """


class StoreLost(StoreNeedsRepair):
    """The data that this process opened is no longer there."""

    def __str__(self) -> str:
        return f"{super().__str__()} Stop agentcron, restore a backup, and start it again."


class Record(NamedTuple):
    key: Key
    version: str
    """Chosen at random by the writer, so that it can recognise its own write."""
    body: str
    wake_at_ms: int | None = None
    lane: str = ""
    """An opaque label by which a worker can pass over work that it has no room for."""
    expires_at_ms: int | None = None


class Tally(NamedTuple):
    """An amount, possibly negative, to add to a named integer that starts at zero."""

    key: Key
    amount: int
    expires_at_ms: int | None = None
    """Replaces the tally's expiry."""
    ceiling: int | None = None
    """The change fails if the sum would be above this. It is not stored."""


class Change(NamedTuple):
    """Writes that apply whole or not at all.

    A key appears at most once across `put` and `delete`, and at most once in `add`.
    """

    expect: Mapping[Key, str | None] = {}
    """The version that each key must have; None for absent. It may name keys not written."""
    put: Sequence[Record] = ()
    delete: Sequence[Key] = ()
    add: Sequence[Tally] = ()


class Store(Protocol):
    """Safe to share between threads, and to use on both sides of a fork.

    Every call has a deadline. Any failure is raised as `StoreUnavailable`, and a later call
    starts afresh on a new connection.
    """

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        """The records that exist among `keys`, expired or not, as of one moment."""

    def scan(
        self,
        partition: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int,
        reverse: bool = False,
    ) -> Sequence[Record]:
        """Records with `after < sort key < before`, ascending, or descending if `reverse`."""

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        """Apply each change whose conditions hold, and say which did.

        Changes succeed or fail separately, in order, each seeing those before it. True means
        durably written, and False means that nothing of that change was.
        """

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        """Move the wake time of the earliest records due by `due_by_ms` to `until_ms`.

        Returns them earliest first and as they were, so putting one back undoes its claim.
        Versions are left alone. `until_ms` is later than `due_by_ms`, and concurrent claims get
        different records. Ties come in any order. A claim need not be durable.
        """

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        """The records with the earliest wake times, earliest first. Writes nothing."""

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        """Tallies with `after < sort key < before`, those that have returned to zero included."""

    def sweep(self, *, now_ms: int, limit: int) -> int:
        """Remove up to `limit` records and tallies with `expires_at_ms <= now_ms`; count them."""

    def dump(self) -> Iterator[Record | Tally]:
        """Everything, once each, in any order and in bounded memory.

        Writes may go on meanwhile. Only a row that they add or remove may be left out.
        """

    def close(self) -> None:
        """Release this process's connections."""
