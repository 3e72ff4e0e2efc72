"""What you need to write an adapter. `agentcron.contracts` tells you whether it is right."""

from agentcron.core.ports.clock import Clock
from agentcron.core.ports.commands import Command, Commands
from agentcron.core.ports.store import Change, Key, Record, Store, StoreUnavailable, Tally
from agentcron.core.ports.transport import Failure, Reply, Request, Transport
from agentcron.core.wire.addresses import AddressGuard

__all__ = [
    "AddressGuard",
    "Change",
    "Clock",
    "Command",
    "Commands",
    "Failure",
    "Key",
    "Record",
    "Reply",
    "Request",
    "Store",
    "StoreUnavailable",
    "Tally",
    "Transport",
]
