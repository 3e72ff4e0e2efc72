"""Files that belong to one user: writing one that holds secrets, and looking at a lock."""

import fcntl
import os
import tempfile
from pathlib import Path


def replace_whole(path: Path, content: bytes) -> None:
    """Replace a file at once, with mode 0600. A crash leaves the old content or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def is_locked(path: Path, *, shared_too: bool = False) -> bool:
    """Whether some process holds an exclusive lock on the file or, with `shared_too`, any lock."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, (fcntl.LOCK_EX if shared_too else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
