"""libcurl's multi interface, driven socket by socket, so that a silent one costs nothing."""

import pycurl

from agentcron.adapters.transport.limits import max_kept_connections
from agentcron.adapters.transport.watcher import READ, WRITE, Watcher

_EVENTS = {pycurl.POLL_IN: READ, pycurl.POLL_OUT: WRITE, pycurl.POLL_INOUT: READ | WRITE}


class CurlLoop:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, max_kept_connections())
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)

    def start(self, curl: pycurl.Curl) -> None:
        """The transfer begins at the next turn, with all the others added since the last."""
        self._multi.add_handle(curl)

    def remove(self, curl: pycurl.Curl) -> None:
        self._multi.remove_handle(curl)

    def turn(self, wait_sec: float) -> list[tuple[pycurl.Curl, int]]:
        """Serve every socket that is ready. Returns the transfers that ended, and their errors."""
        multi = self._multi
        if multi.timeout() == 0:
            multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        ended = self._ended()
        if 0 <= (timer_ms := multi.timeout()) < wait_sec * 1000:
            wait_sec = timer_ms / 1000
        for fd in self._watcher.ready(0 if ended else wait_sec):
            multi.socket_action(fd, 0)
        if multi.timeout() == 0:
            multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        return ended + self._ended()

    def close(self) -> None:
        self._multi.close()

    def _ended(self) -> list[tuple[pycurl.Curl, int]]:
        _, succeeded, failed = self._multi.info_read()
        return [(curl, pycurl.E_OK) for curl in succeeded] + [each[:2] for each in failed]

    def _watch(self, what: int, fd: int, _multi: object, _data: object) -> None:
        self._watcher.discard(fd)
        if what in _EVENTS:
            self._watcher.add(fd, _EVENTS[what])
