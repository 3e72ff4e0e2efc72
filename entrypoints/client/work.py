"""What jobs and agents share in taking a trigger, and in reporting on it."""

import time

from agentcron.entrypoints.client.connection import segment
from agentcron.entrypoints.shapes.views.work import Inbox, LeasedTrigger

_COMPLETIONS = "/v1/completions/"


def first_trigger(inbox: Inbox) -> LeasedTrigger | None:
    """The trigger in the answer to a take, if there is one.

    A service with no room for another wait asks for a pause, so that a loop cannot spin.
    """
    time.sleep(inbox.get("retry_after_sec", 0))
    return inbox["triggers"][0] if inbox["triggers"] else None


def completion_path(complete_url: str) -> str:
    """The path of a trigger's complete_url.

    The URL's host is ignored: a forged trigger cannot aim the client at another origin.
    """
    _, found, ticket = complete_url.rpartition(_COMPLETIONS)
    if not found:
        raise ValueError("That is not a complete_url. Give it exactly as it came in the trigger.")
    return _COMPLETIONS + segment(ticket)
