"""Threads that come and go with the load. The standard executor's never retire and delay exit."""

import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

Task = Callable[[], None]
_Mailbox = SimpleQueue[Task | None]


class ElasticThreads:
    """Runs tasks, which must not raise. Past `max_threads` they wait their turn."""

    def __init__(self, name: str, *, max_threads: int | None = None, idle_sec: float = 90) -> None:
        self._name = name
        self._max_threads = max_threads
        self._idle_sec = idle_sec
        self._lock = threading.Lock()
        self._thread_count = 0
        self._waiting: deque[Task] = deque()
        # The newest is used first, so that a trickle of tasks lets a burst's threads retire.
        self._idle: list[_Mailbox] = []
        self._closed = False

    def run(self, task: Task) -> None:
        """Raises RuntimeError if a thread is needed and the system has none to give."""
        with self._lock:
            if self._idle:
                self._idle.pop().put(task)
                return
            if self._thread_count == self._max_threads:
                self._waiting.append(task)
                return
            self._thread_count += 1
        self._start(task)

    def grow_to(self, thread_count: int) -> None:
        """Start threads ahead of their tasks. Raises RuntimeError as `run` does."""
        while True:
            with self._lock:
                if self._closed or self._thread_count >= thread_count:
                    return
                self._thread_count += 1
            self._start(lambda: None)

    def close(self) -> None:
        """Drop waiting tasks, and let each thread end when its task does."""
        with self._lock:
            self._closed = True
            self._waiting.clear()
            while self._idle:
                self._idle.pop().put(None)

    def _start(self, task: Task) -> None:
        try:
            threading.Thread(target=self._work, args=(task,), name=self._name, daemon=True).start()
        except RuntimeError:
            with self._lock:
                self._thread_count -= 1
            raise

    def _work(self, task: Task | None) -> None:
        mailbox = _Mailbox()
        while task:
            task()
            task = self._next_task(mailbox)

    def _next_task(self, mailbox: _Mailbox) -> Task | None:
        with self._lock:
            if self._closed:
                return None
            if self._waiting:
                return self._waiting.popleft()
            self._idle.append(mailbox)
        try:
            return mailbox.get(timeout=self._idle_sec)
        except Empty:
            with self._lock:
                if not mailbox.empty():  # Chosen just as the wait ended.
                    return mailbox.get()
                self._idle.remove(mailbox)
                self._thread_count -= 1
                return None
