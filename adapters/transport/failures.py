"""From an exception to the port's fixed codes."""

import logging
import ssl

from agentcron.core.base.errors import Refusal
from agentcron.core.ports.transport import Failure

log = logging.getLogger(__name__)


class AttemptFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


def failure_of(error: Exception) -> Failure:
    match error:
        case AttemptFailed():
            return error.failure
        case Refusal():
            return "ssrf_blocked"
        case TimeoutError():
            return "timeout"
        case ssl.SSLError():
            return "tls_error"
        case OSError():
            return "connection_error"
    # Only the type, because the text may quote the URL or a header.
    log.error("a request could not be sent: %s", type(error).__name__)
    return "connection_error"
