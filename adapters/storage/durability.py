"""Whether a database server keeps what it has acknowledged, and the refusal of one that may not."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from agentcron.core.base.errors import CannotStart

log = logging.getLogger(__name__)

HOW_TO_ACCEPT = "To accept the risk, set AGENTCRON_ALLOW_UNSAFE_STORE=true."


class Durability(NamedTuple):
    """How a store could lose an acknowledged write. Each text says what to change or check."""

    unsafe: Sequence[str] = ()
    """Settings that were seen to be wrong."""
    doubts: Sequence[str] = ()
    """What could not be seen, or may be harmless. None of these stops a start."""

    def enforce(self, *, allow_unsafe: bool) -> None:
        if self.unsafe and not allow_unsafe:
            raise CannotStart(f"The store can lose jobs. {' '.join(self.unsafe)} {HOW_TO_ACCEPT}")
        for risk in (*self.unsafe, *self.doubts):
            log.warning("the store could lose a write", extra={"fields": {"risk": risk}})
