"""A unit of work: what it read becomes the conditions of what it writes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, cast

from agentcron.core.base.identifiers import new_nonce
from agentcron.core.policy import Policy
from agentcron.core.ports.cipher import Cipher
from agentcron.core.ports.store import Change, Key, Record, Store, Tally
from agentcron.core.storage.deployment import MANIFEST_KEY, MANIFESTS, Deployment
from agentcron.core.storage.table import Stored, T, Table

Snapshot = dict[Key, Record | None]
"""Records already read. Transactions that are decided together share one."""

Observer = Callable[["Transaction", Any], None]
"""It hears one type of event, inside the transaction that caused it."""


@dataclass(frozen=True)
class Context:
    """What all the transactions of one engine share."""

    store: Store
    cipher: Cipher
    policy: Policy
    deployment: Deployment
    random: Random
    observers: Mapping[type, Sequence[Observer]]
    extensions: object
    """What the layers above have plugged in. See `delivery/interfaces.py`."""


class Transaction:
    """Reads and writes that commit together, all at `now_ms`. Expired records read as absent."""

    def __init__(self, context: Context, now_ms: int, snapshot: Snapshot | None = None) -> None:
        self.now_ms = now_ms
        self.cipher = context.cipher
        self.policy = context.policy
        self.deployment = context.deployment
        self.random = context.random
        self.extensions = context.extensions
        self._observers = context.observers
        self._store = context.store
        self._snapshot = {} if snapshot is None else snapshot
        self._objects: dict[Key, Stored | None] = {}
        self._expect: dict[Key, str | None] = {}
        self._writes: dict[Key, Record | None] = {}
        self._tallies: dict[Key, Tally] = {}

    def prefetch(self, keys: Iterable[Key]) -> None:
        """Read in one round trip what `get` will be asked for."""
        if unread := {key for key in keys if key not in self._snapshot}:
            found = self._store.get(unread)
            self._snapshot.update({key: found.get(key) for key in unread})

    def get(self, table: Table[T], name: str, scope: str = "") -> T | None:
        """Read a record, the same object each time. If it changes meanwhile, the commit fails."""
        key = table.key(name, scope)
        if key not in self._objects:
            if key not in self._snapshot:
                self.prefetch([key])
            record = self._snapshot[key]
            self._expect[key] = record.version if record else None
            self._objects[key] = table.decode(record) if record and self._is_live(record) else None
        return cast("T | None", self._objects[key])

    def peek(self, table: Table[T], names: Iterable[str]) -> list[T]:
        """Read the records that exist, in the order asked for, with no condition on the commit."""
        keys = [table.key(name) for name in names]
        self.prefetch(keys)
        records = (self._snapshot[key] for key in keys)
        return [table.decode(record) for record in records if record and self._is_live(record)]

    def scan(
        self,
        table: Table[T],
        scope: str = "",
        *,
        after: str | None = None,
        before: str | None = None,
        reverse: bool = False,
        page_size: int = 200,
    ) -> Iterator[T]:
        """What is stored, a page at a time. A scan sets no condition on the commit."""
        while True:
            page = self._store.scan(
                table.partition(scope), after=after, before=before, limit=page_size, reverse=reverse
            )
            yield from (table.decode(record) for record in page if self._is_live(record))
            if len(page) < page_size:
                return
            last = page[-1].key[1]
            after, before = (after, last) if reverse else (last, before)

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> dict[str, int]:
        found = self._store.tallies(partition, after=after, before=before)
        return {name: amount for (_, name), amount in found.items() if amount}

    def link(self, path: str) -> str:
        """The public URL of a path, with one read for all transactions that share a snapshot."""
        return (
            self.deployment.public_url or self.peek(MANIFESTS, [MANIFEST_KEY[1]])[0].public_url
        ) + path

    def count_due(self, *, limit: int) -> int:
        """How many records are due and unclaimed, up to `limit`."""
        size = 1
        while True:
            upcoming = self._store.upcoming(limit=min(size, limit))
            due = sum((record.wake_at_ms or 0) <= self.now_ms for record in upcoming)
            if due < size or due == limit:
                return due
            size *= 100

    def put(self, table: Table[T], name: str, value: T, scope: str = "") -> None:
        key = table.key(name, scope)
        self._objects[key] = value
        self._writes[key] = table.encode(
            key, new_nonce(self.random), value, self.policy.retention_ms
        )

    def delete(self, table: Table[T], name: str, scope: str = "") -> None:
        key = table.key(name, scope)
        self._objects[key] = self._writes[key] = None

    def add(self, tally: Tally) -> None:
        if earlier := self._tallies.get(tally.key):
            tally = tally._replace(amount=earlier.amount + tally.amount)
        self._tallies[tally.key] = tally

    def announce(self, event: object) -> None:
        for observer in self._observers.get(type(event), ()):
            observer(self, event)

    def last_written(self, table: Table[T], name: str) -> T | None:
        """A copy of what was last read or put under `name`, without the changes made since."""
        key = table.key(name)
        record = self._writes[key] if key in self._writes else self._snapshot.get(key)
        return table.decode(record) if record else None

    def stored_wake_ms(self, key: Key) -> int | None:
        record = self._snapshot.get(key)
        return record.wake_at_ms if record else None

    def written(self, key: Key) -> Record | None:
        return self._writes.get(key)

    def change(self) -> Change | None:
        """What to commit, or None if there is nothing to write."""
        if not self._writes and not self._tallies:
            return None
        return Change(
            self._expect,
            [record for record in self._writes.values() if record],
            [key for key, record in self._writes.items() if not record],
            list(self._tallies.values()),
        )

    def read_consistently(self) -> bool:
        """Whether everything read was current at one moment."""
        if len(self._expect) < 2:
            return True
        versions = {key: record.version for key, record in self._store.get(self._expect).items()}
        return all(versions.get(key) == version for key, version in self._expect.items())

    def _is_live(self, record: Record) -> bool:
        return record.expires_at_ms is None or record.expires_at_ms > self.now_ms
