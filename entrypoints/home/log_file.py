"""Keeps the service's log bounded."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

MAX_LOG_BYTES = 5 * 2**20


def trim(log: Path) -> None:
    """Once the log is full, move what it holds to the one older file.

    It is copied and emptied, and not renamed, since several processes have it open for appending.
    """
    with suppress(OSError):
        if log.stat().st_size > MAX_LOG_BYTES:
            try:
                shutil.copy(log, f"{log}.1")
            finally:  # On a full disk, most of all.
                os.truncate(log, 0)
