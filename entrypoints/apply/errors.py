"""Problems, each with the entry that it is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.client.errors import ApiError


class CannotApply(Exception):
    """The text says where the problem is and what to change."""


@contextmanager
def about(entry: str) -> Iterator[None]:
    """Names nest, as in "agent 'a': schedule 'b': …"."""
    try:
        yield
    except (CannotApply, Refusal, ApiError) as problem:
        raise CannotApply(f"{entry}: {problem}") from None
