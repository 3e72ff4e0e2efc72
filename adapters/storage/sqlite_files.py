"""Noticing that an SQLite database's files were deleted or replaced, or that their disk is full.

SQLite goes on with the files that it has open, so it would acknowledge writes that no later
process can find.
"""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from agentcron.core.ports.store import StoreLost, StoreNeedsRepair

LOG_SUFFIXES = ("-wal", "-shm")
FULL_BELOW_MIB = 1
DISK_FULL = "The disk that holds the SQLite database is full. Free some space, or enlarge it."
CANNOT_WRITE = "SQLite cannot write to its disk, which is full, over a quota or failing."

Identities = Mapping[str, tuple[int, int]]
"""Each file's device and inode, by its path."""


def identify(paths: Iterable[str]) -> Identities:
    """Leaves out those that do not exist."""
    return {path: identity for path in paths if (identity := _identity(path))}


def are_in_place(files: Identities) -> bool:
    return all(_identity(path) == identity for path, identity in files.items())


def files_lost() -> StoreLost:
    return StoreLost("The SQLite database's files were deleted or replaced while in use.")


def free_mib(path: Path) -> int:
    return shutil.disk_usage(path.parent).free // 2**20


def disk_fault(path: Path, error: sqlite3.Error | OSError) -> StoreNeedsRepair | None:
    code = getattr(error, "sqlite_errorcode", 0)
    if code == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
        return StoreNeedsRepair(DISK_FULL)
    # SQLite has other names for it when it is making its log, or the log's index.
    if code & 0xFF in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
        with suppress(OSError):
            if free_mib(path) < FULL_BELOW_MIB:
                return StoreNeedsRepair(DISK_FULL)
    if code in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE):
        return StoreNeedsRepair(CANNOT_WRITE)
    return None


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (every call to the store comes here)
    except FileNotFoundError:
        return None
    if not status.st_size and not path.endswith(LOG_SUFFIXES):
        return None  # A database that has been emptied is as good as gone.
    return status.st_dev, status.st_ino
