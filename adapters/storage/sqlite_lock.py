"""Writers to one SQLite file take turns, across threads and processes.

SQLite's own lock will not do. Its waiters sleep up to 100 ms between tries, so a busy writer
starves them. And before 3.51.3, a checkpoint that races a write can corrupt the database: ours run
inside COMMIT, and so inside a turn.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

OWNER_ONLY = 0o600
POLL_SEC = 0.0003
# A process that is suspended while next in line may slow the others, but must not stop them.
PATIENCE_SEC = 0.25


class WriteLock:
    """Whoever is next in line holds `-queue` until it has `-lock`.

    So a writer that comes straight back finds the queue taken, and cannot go twice in a row. The
    kernel frees both files when their holder dies.
    """

    def __init__(self, database: Path) -> None:
        self._queue_path = f"{database}-queue"
        self._lock_path = f"{database}-lock"
        # One thread polls for the whole process, which keeps a crowd of them cheap.
        self._poller = threading.Lock()

    @contextmanager
    def turn(self, deadline_sec: float) -> Iterator[None]:
        """Hold the lock, or raise TimeoutError once monotonic time reaches `deadline_sec`."""
        with _lock_file(self._lock_path) as lock:
            if not self._wait_in_line(lock, deadline_sec):
                raise TimeoutError("another writer held the database past the deadline")
            yield

    def _wait_in_line(self, lock: int, deadline_sec: float) -> bool:
        if not self._poller.acquire(timeout=max(0, deadline_sec - time.monotonic())):
            return False
        with ExitStack() as held:
            held.callback(self._poller.release)
            queue = held.enter_context(_lock_file(self._queue_path))
            _acquire(queue, min(deadline_sec, time.monotonic() + PATIENCE_SEC))
            return _acquire(lock, deadline_sec)


@contextmanager
def _lock_file(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, OWNER_ONLY)
    try:
        yield descriptor
    finally:
        # Closing alone would leave it locked while a starting subprocess has the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _acquire(descriptor: int, deadline_sec: float) -> bool:
    """Polls, because a blocking flock can have no deadline."""
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline_sec:
                return False
            time.sleep(POLL_SEC)
        else:
            return True
