"""The parser port: reads a large reply somewhere other than on the worker's loop."""

from collections.abc import Callable, Sequence
from typing import Protocol

from agentcron.core.ports.transport import Reply

Read = Callable[[Reply], Reply]
"""A pure function that can be pickled. It gives the reply a body that is quick to use."""


class Parser(Protocol):
    """As with a transport, nothing blocks but `collect`, and one thread makes every call."""

    def submit(self, reply: Reply, read: Read) -> None:
        """Start `read(reply)`. If that takes too much time or memory, the result has no body."""

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]: ...

    def close(self) -> None: ...
