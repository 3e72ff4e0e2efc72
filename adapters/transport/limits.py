"""Limits that both HTTP transports keep."""

import resource

MAX_HEAD_BYTES = 65_536
# Short, because a NAT that has forgotten a connection drops its packets without a word.
MAX_IDLE_SEC = 30
EXPIRY_STEP_SEC = 0.01
"""Finding what is overdue reads every attempt, so it is done at most this often."""
_MAX_KEPT_CONNECTIONS = 3072


def max_kept_connections() -> int:
    """Leaves half of the process's open files to everything else."""
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if open_files == resource.RLIM_INFINITY:
        return _MAX_KEPT_CONNECTIONS
    return min(open_files // 2, _MAX_KEPT_CONNECTIONS)
