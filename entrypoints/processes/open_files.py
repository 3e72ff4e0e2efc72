"""Room for the many sockets that a worker's attempts and the API's clients hold."""

import resource
from contextlib import suppress

# macOS refuses a limit above the second of these.
_LIMITS = (65_536, 10_240)


def raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _LIMITS:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


def room_for_sockets(wanted: int) -> int:
    """As many as fit in three quarters of the process's open files."""
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return wanted if soft == resource.RLIM_INFINITY else min(wanted, soft * 3 // 4)
