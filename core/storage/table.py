"""How one kind of object becomes a record, and back."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from agentcron.core.ports.store import Key, Record

FORMAT_VERSION = 2


class Part(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Stored inside a record. Defaults are left out, so changing one changes the format."""


class Stored(Part, tag_field="format", tag=FORMAT_VERSION):
    """The body of a record."""


T = TypeVar("T", bound=Stored)


class Table(Generic[T]):
    """A partition, or with a `scope` such as a job's id, one partition for each."""

    def __init__(
        self,
        name: str,
        kind: type[T],
        *,
        expiry: Callable[[T], int | None] = lambda _: None,
        wake: Callable[[T], tuple[int | None, str]] = lambda _: (None, ""),
    ) -> None:
        self._name = name
        self._decoder = msgspec.json.Decoder(kind)
        self._expiry = expiry
        self._wake = wake

    def partition(self, scope: str = "") -> str:
        return f"{self._name}:{scope}" if scope else self._name

    def key(self, name: str, scope: str = "") -> Key:
        return self.partition(scope), name

    def decode(self, record: Record) -> T:
        return self._decoder.decode(record.body)

    def encode(self, key: Key, version: str, value: T) -> Record:
        body = msgspec.json.encode(value).decode()
        return Record(key, version, body, *self._wake(value), self._expiry(value))
