"""A self-hosted alarm clock for AI agents and any service with a webhook.

The public API is the names here and in the modules `client`, `receiver`, `ports` and `contracts`.
Each is loaded on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcron.adapters.clock import ManualClock
    from agentcron.core.base.errors import CannotStart
    from agentcron.core.base.errors import Refusal
    from agentcron.core.ports.store import StoreUnavailable
    from agentcron.core.wire.messages import Trigger
    from agentcron.entrypoints.library.scheduler import Scheduler

__all__ = ["CannotStart", "ManualClock", "Refusal", "Scheduler", "StoreUnavailable", "Trigger"]

_HOMES = {
    "CannotStart": "core.base.errors",
    "ManualClock": "adapters.clock",
    "Refusal": "core.base.errors",
    "Scheduler": "entrypoints.library.scheduler",
    "StoreUnavailable": "core.ports.store",
    "Trigger": "core.wire.messages",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'agentcron' has no attribute {name!r}")
        return getattr(import_module(f"agentcron.{_HOMES[name]}"), name)
