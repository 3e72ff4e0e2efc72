"""How one kind of object becomes a record, and back."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from agentcron.core.policy import Policy
from agentcron.core.ports.store import Key, Record

FORMAT_VERSION = 2
_USUAL_RETENTION_MS = Policy().retention_ms


class Part(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Stored inside a record. Defaults are left out, so changing one changes the format."""


class Stored(Part, tag_field="format", tag=FORMAT_VERSION):
    """The body of a record."""


T = TypeVar("T", bound=Stored)


class Table(Generic[T]):
    """A partition, or with a `scope` such as a job's id, one partition for each.

    A record goes at its `expiry`, or once the retention period has passed since it `ended`.
    """

    def __init__(
        self,
        name: str,
        kind: type[T],
        *,
        expiry: Callable[[T], int | None] = lambda _: None,
        ended: Callable[[T], int | None] = lambda _: None,
        wake: Callable[[T], tuple[int | None, str]] = lambda _: (None, ""),
    ) -> None:
        self._name = name
        self._decoder = msgspec.json.Decoder(kind)
        self._expiry = expiry
        self._ended = ended
        self._wake = wake

    def partition(self, scope: str = "") -> str:
        return f"{self._name}:{scope}" if scope else self._name

    def key(self, name: str, scope: str = "") -> Key:
        return self.partition(scope), name

    def decode(self, record: Record) -> T:
        return self._decoder.decode(record.body)

    def encode(
        self, key: Key, version: str, value: T, retention_ms: int = _USUAL_RETENTION_MS
    ) -> Record:
        body = msgspec.json.encode(value).decode()
        return Record(
            key, version, body, *self._wake(value), self.expires_at_ms(value, retention_ms)
        )

    def expires_at_ms(self, value: T, retention_ms: int) -> int | None:
        ended_at_ms = self._ended(value)
        return self._expiry(value) if ended_at_ms is None else ended_at_ms + retention_ms
