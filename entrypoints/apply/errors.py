"""Problems, each with the entry that it is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.client.errors import ApiError


class CannotApply(Exception):
    """A problem with the file or the plan. The text says where it is and what to change."""


@contextmanager
def about(entry: str) -> Iterator[None]:
    """Name the entry in any problem raised inside. Names nest: "agent 'a': schedule 'b': …"."""
    try:
        yield
    except (CannotApply, Refusal, ApiError) as problem:
        raise CannotApply(f"{entry}: {problem}") from None
