"""The `Parser` adapter: a child process, since a thread would compete for the interpreter's lock.

`multiprocessing` is of no use here, because it would run an embedding program's script again.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from agentcron.adapters.replies import ReplyQueue
from agentcron.core.ports.parser import Read
from agentcron.core.ports.transport import Reply

MAX_CPU_SEC = 30
MAX_MEMORY_BYTES = 2**30
IDLE_SEC = 90
"""Longer than the shortest schedule, so that a busy watch keeps its child."""


class ChildParser:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Reply, Read] | None] = SimpleQueue()
        self._replies = ReplyQueue()
        self._thread: threading.Thread | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def submit(self, reply: Reply, read: Read) -> None:
        self._waiting.put((reply, read))
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="agentcron-parser", daemon=True)
            self._thread.start()

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        return self._replies.take(wait_ms)

    def close(self) -> None:
        self._is_closed = True
        self._waiting.put(None)
        if child := self._child:
            child.kill()

    def _work(self) -> None:
        while not self._is_closed:
            try:
                if task := self._waiting.get(timeout=IDLE_SEC if self._child else None):
                    self._replies.put(self._read(*task))
            except Empty:
                self._end_child()
        self._end_child()

    def _read(self, reply: Reply, read: Read) -> Reply:
        try:
            if self._child is None or self._child.poll() is not None:
                self._end_child()
                self._child = _start_child()
            assert self._child.stdin
            assert self._child.stdout
            pickle.dump((reply._replace(headers=dict(reply.headers)), read), self._child.stdin)
            self._child.stdin.flush()
            result: Reply = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._end_child()
            return reply._replace(body=b"")
        return result

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()


def _start_child() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A traceback could quote what it was reading.
        env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )


def _serve() -> None:
    """Runs until its input closes, as it does when the worker dies."""
    os.nice(10)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Or a stop would count as a failed check.
    with suppress(ValueError):  # It may be lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    while True:
        reply, read = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SEC)  # Its signal ends the process.
        pickle.dump(read(reply), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
