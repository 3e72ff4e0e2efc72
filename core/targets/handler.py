"""The handler target: a Python function in the worker's own process.

It gets the trigger that a webhook would. The transport calls it, and reports a return as a 200 and
an exception as a 500.
"""

import re
from collections.abc import Container

from agentcron.core.base.errors import invalid
from agentcron.core.delivery.interfaces import Action, Owner, Result
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import MAX_RESULT_BYTES
from agentcron.core.jobs.runs import Run
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.webhook import Webhook, plain_answer

HANDLER = "handler"
_SCHEME = "handler://"
_HANDLER_NAME = re.compile(r"[\w.:-]{1,100}", re.ASCII)


class Handler(Webhook):
    def begin(self, tx: Transaction, job: Job, run: Run, owner: Owner) -> Action | None:
        if action := super().begin(tx, job, run, owner):
            action.max_reply_bytes = MAX_RESULT_BYTES
        return action

    def interpret(self, tx: Transaction, job: Job, reply: Reply) -> Result:
        # It stands for whatever it calls, and raising is its only way to say that is down.
        if reply.status == 500:
            return Result("retryable", was_away=True)
        return super().interpret(tx, job, reply)._replace(answer=plain_answer(reply))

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
