"""A log handler that never makes its caller wait, even if nobody reads standard error."""

import logging
import os
import queue
import select
import threading
import time

MAX_WAITING_BYTES = 4 * 2**20
FLUSH_SEC = 1.0


class QueuedHandler(logging.Handler):
    """Queues lines for a thread to write. Those that find it full are dropped, and counted.

    The standard QueueListener does not outlive a fork, and its stop waits for a blocked write.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        """Empty the queue in a forked child. What the parent had queued is its own to write."""
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._writer: threading.Thread | None = None
        # Callers add to the first two and the writer to the others, so it needs no lock.
        self._queued_bytes = self._dropped = 0
        self._done_bytes = self._unwritten = self._reported = 0

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self._line(record)
            if self._queued_bytes - self._done_bytes + len(line) > MAX_WAITING_BYTES:
                self._dropped += 1
                return
            self._queued_bytes += len(line)
            self._lines.put(line)
            if self._writer is None:
                writer = threading.Thread(target=self._write_all, name="agentcron-log", daemon=True)
                writer.start()
                self._writer = writer
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        """Waits a moment for the queue to empty. A process calls it before it ends."""
        deadline_sec = time.monotonic() + FLUSH_SEC
        while self._done_bytes < self._queued_bytes and time.monotonic() < deadline_sec:
            time.sleep(0.001)

    def _line(self, record: logging.LogRecord) -> bytes:
        return f"{self.format(record)}\n".encode(errors="backslashreplace")

    def _write_all(self) -> None:
        batch = b""
        while True:
            line = self._lines.get()
            # A pipe keeps a write of this size whole, whatever other processes write.
            if batch and len(batch) + len(line) > select.PIPE_BUF:
                self._write_batch(batch)
                batch = b""
            batch += line
            if self._lines.empty():
                self._write_batch(batch)
                batch = b""

    def _write_batch(self, batch: bytes) -> None:
        if not self._write(batch):
            self._unwritten += batch.count(b"\n")
        elif count := self._dropped + self._unwritten - self._reported:
            note = logging.LogRecord(
                __name__, logging.WARNING, "", 0, "log lines dropped", (), None
            )
            note.fields = {"count": count}
            if self._write(self._line(note)):
                self._reported += count
        self._done_bytes += len(batch)

    def _write(self, text: bytes) -> bool:
        """Write to standard error.

        Not through `sys.stderr`: a fork or an exit would wait for the lock of its buffer.
        """
        while text:
            try:
                text = text[os.write(self._descriptor, text) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:  # The reader has gone, or the disk is full.
                return False
        return True
