"""The handler target: a Python function in the worker's own process.

It gets the trigger that a webhook would. The transport calls it, and reports a return as a 200 and
an exception as a 500.
"""

import re
from collections.abc import Container

from agentcron.core.base.errors import invalid
from agentcron.core.delivery.interfaces import Result
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.webhook import Webhook

HANDLER = "handler"
_SCHEME = "handler://"
_HANDLER_NAME = re.compile(r"[\w.:-]{1,100}", re.ASCII)


class Handler(Webhook):
    def interpret(self, reply: Reply) -> Result:
        # It stands for whatever it calls, and raising is its only way to say that is down.
        return (
            Result("retryable", was_away=True) if reply.status == 500 else super().interpret(reply)
        )

    def masked_url(self, endpoint: Endpoint) -> str:
        return endpoint.origin


def handler_url(name: str) -> str:
    """The URL by which the transport knows a handler. It is also the handler's lane."""
    if not isinstance(name, str) or not _HANDLER_NAME.fullmatch(name):
        raise invalid(
            "handler", "handler must be a name: a string of up to 100 letters, digits and _ . : -"
        )
    return _SCHEME + name


def handler_endpoint(tx: Transaction, name: str) -> Endpoint:
    url = handler_url(name)
    return Endpoint(url=tx.cipher.seal(url), host=name, origin=url, lane=url)


def lacks_handler(lane: str, handler_urls: Container[str]) -> bool:
    """Whether the lane is that of a handler which is not among a worker's `handler_urls`."""
    return lane.startswith(_SCHEME) and lane not in handler_urls
