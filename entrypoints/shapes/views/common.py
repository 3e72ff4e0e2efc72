"""Pieces that several responses share."""

from typing import Generic, Literal, TypedDict, TypeVar

from agentcron.core.base.instants import format_instant

LateCause = Literal["host_pause"] | None

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    count: int
    next: str | None
    previous: str | None
    results: list[Item]


def instant(instant_ms: int | None) -> str | None:
    return None if instant_ms is None else format_instant(instant_ms)


def late_cause(after_host_pause: bool) -> LateCause:
    return "host_pause" if after_host_pause else None
