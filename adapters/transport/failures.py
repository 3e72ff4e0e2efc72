"""From an exception to the port's fixed codes."""

import logging
import ssl

from agentcron.adapters.transport.deadline import AttemptFailed
from agentcron.core.errors import Refusal
from agentcron.core.ports.transport import Failure

_log = logging.getLogger(__name__)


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
    _log.error("a request could not be sent: %s", type(error).__name__)
    return "connection_error"
