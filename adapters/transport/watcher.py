"""Waits on many sockets, of which most are answered at once and some never."""

import select
import selectors
import socket
import time
from contextlib import suppress

READ, WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_POLL_EVENTS = {READ: select.POLLIN, WRITE: select.POLLOUT}
_POLL_EVENTS[READ | WRITE] = select.POLLIN | select.POLLOUT
_PARK_AFTER_SEC = 0.05


class Watcher:
    """`poll` is free to join and leave, but every wait pays for every socket. A selector (epoll,
    kqueue) is the reverse. So a socket starts in the first, and is parked in the second if slow.
    """

    def __init__(self) -> None:
        self._poll = select.poll()
        self._selector = selectors.DefaultSelector()
        self._selector_fd = self._selector.fileno()
        self._poll.register(self._selector_fd, select.POLLIN)
        self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._bell_fd = self._bell.fileno()
        self._poll.register(self._bell_fd, select.POLLIN)
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._parked: set[int] = set()
        self._park_at_sec = 0.0

    def add(self, fd: int, events: int) -> None:
        self._newer[fd] = events
        self._poll.register(fd, _POLL_EVENTS[events])

    def discard(self, fd: int) -> None:
        if self._newer.pop(fd, None) or self._older.pop(fd, None):
            self._poll.unregister(fd)
        elif fd in self._parked:
            self._parked.remove(fd)
            self._selector.unregister(fd)

    def ready(self, wait_sec: float) -> list[int]:
        if (now_sec := time.monotonic()) >= self._park_at_sec:
            self._park_older()
            self._park_at_sec = now_sec + _PARK_AFTER_SEC
        fds = [fd for fd, _ in self._poll.poll(max(wait_sec, 0) * 1000)]
        if self._bell_fd in fds:
            fds.remove(self._bell_fd)
            self._bell.recv(4096)
        if self._selector_fd in fds:
            fds.remove(self._selector_fd)
            fds += [key.fd for key, _ in self._selector.select(0)]
        return fds

    def wake(self) -> None:
        """End the wait of `ready`, from any thread."""
        with suppress(OSError):  # It is ringing already, or closed.
            self._bell_push.send(b"!")

    def close(self) -> None:
        self._selector.close()
        self._bell_push.close()
        self._bell.close()

    def _park_older(self) -> None:
        for fd, events in self._older.items():
            self._poll.unregister(fd)
            self._selector.register(fd, events)
            self._parked.add(fd)
        self._older, self._newer = self._newer, {}
