"""Where requests wait for a trigger. One of them keeps a lookout for all.

It reads, in batches, the records that each last saw, and calls only those whose records have
changed. What time alone changes, such as a hold that ends, is found by a look now and then.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

from agentcron.core.ports.store import Key, StoreUnavailable
from agentcron.core.storage.engine import Engine

LOOK_EVERY_MS = 200
_LOOKS_PER_SEC = 100
"""Shared by all who wait while nothing changes, so that a crowd costs no more than a few."""
_LOOKS_AT_ONCE = 2
"""One trigger may call a whole crowd, which must leave the processor to other requests."""
_REST_PER_READING = 4
_KEYS_PER_READ = 500

Versions = Mapping[Key, str | None]

_stopping = threading.Event()


def end_waits() -> None:
    """End every wait now, for a process that is stopping."""
    _stopping.set()


@dataclass(eq=False)
class _Waiter:
    seen: Versions
    since_ms: int
    until_ms: int
    has_hung_up: Callable[[], bool]
    should_look: Future[bool] = field(default_factory=Future)
    bell: threading.Event = field(default_factory=threading.Event)
    """Rung when `should_look` is known, or to make this one the lookout."""


class WaitingRoom:
    def __init__(self, engine: Engine, seats: int) -> None:
        self._engine = engine
        self._seats = threading.BoundedSemaphore(seats)
        self._lock = threading.Lock()
        self._waiters: list[_Waiter] = []
        """The first is the lookout."""
        self._rest_ms = LOOK_EVERY_MS
        self.turn_to_look = threading.BoundedSemaphore(_LOOKS_AT_ONCE)

    @contextmanager
    def seat(self) -> Iterator[bool]:
        """Holds a seat, if one is free, and says whether."""
        is_seated = self._seats.acquire(blocking=False)
        try:
            yield is_seated
        finally:
            if is_seated:
                self._seats.release()

    def wait(self, seen: Versions, until_ms: int, has_hung_up: Callable[[], bool]) -> bool:
        """True when it is worth looking again, and False when the wait is over."""
        waiter = _Waiter(seen, self._engine.clock.monotonic_ms(), until_ms, has_hung_up)
        if waiter.since_ms >= until_ms or _stopping.is_set():
            return False
        with self._lock:
            self._waiters.append(waiter)
            self._waiters[0].bell.set()
        try:
            waiter.bell.wait()
            while not waiter.should_look.done():
                self._keep_lookout()
            return waiter.should_look.result()
        finally:
            with self._lock:
                self._waiters.remove(waiter)
                if self._waiters:
                    self._waiters[0].bell.set()

    def _keep_lookout(self) -> None:
        clock = self._engine.clock
        clock.wait(self._rest_ms)
        now_ms = clock.monotonic_ms()
        with self._lock:
            waiters = [each for each in self._waiters if not each.should_look.done()]
        try:
            versions = self._read({key for each in waiters for key in each.seen})
        except StoreUnavailable as error:
            for each in waiters:
                each.should_look.set_exception(error)
                each.bell.set()
            return
        reading_ms = clock.monotonic_ms() - now_ms
        self._rest_ms = min(max(LOOK_EVERY_MS, _REST_PER_READING * reading_ms), 10 * LOOK_EVERY_MS)
        stale_since_ms = now_ms - len(waiters) * 1000 // _LOOKS_PER_SEC
        for each in waiters:
            if _stopping.is_set() or each.has_hung_up():
                each.should_look.set_result(False)
            elif each.since_ms <= stale_since_ms or not each.seen.items() <= versions.items():
                each.should_look.set_result(True)
            elif now_ms >= each.until_ms:
                each.should_look.set_result(False)
            else:
                continue
            each.bell.set()

    def _read(self, keys: set[Key]) -> Versions:
        versions: dict[Key, str | None] = dict.fromkeys(keys)
        listed = list(keys)
        for start in range(0, len(listed), _KEYS_PER_READ):
            found = self._engine.store.get(listed[start : start + _KEYS_PER_READ])
            versions.update((key, record.version) for key, record in found.items())
        return versions
