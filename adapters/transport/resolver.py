"""From a host to the addresses that the guard allows, for any transport."""

import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import lru_cache, partial

from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.threads import ElasticThreads
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import Url

Resolver = Callable[[str], Sequence[str]]
"""A host's IP addresses, best first. It may block, and raises OSError if there are none."""

MAX_LOOKUP_THREADS = 256
_MAX_ADDRESSES = 16
_CACHE_SEC = 5
_PREPARED_SEC = 4


def system_resolver(host: str) -> Sequence[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


@lru_cache(maxsize=4096)
def _already_found(address: str) -> Future[Sequence[str]]:
    lookup: Future[Sequence[str]] = Future()
    lookup.set_result((address,))
    return lookup


class Lookups:
    """Resolves on threads of its own, because a lookup can be neither timed out nor cancelled."""

    def __init__(self, guard: AddressGuard, resolve: Resolver) -> None:
        self._allows = lru_cache(maxsize=4096)(guard.allows)
        self._resolve = resolve
        self._threads = ElasticThreads("agentcron-lookup", max_threads=MAX_LOOKUP_THREADS)
        self._lock = threading.Lock()
        self._by_host: dict[str, Future[Sequence[str]]] = {}
        self._expiry_sec_by_host: OrderedDict[str, float] = OrderedDict()

    def start(self, target: Url) -> Future[Sequence[str]]:
        """The host's addresses, still to be vetted; none if the lookup fails. Never blocks."""
        if target.is_address:
            return _already_found(target.host)
        with self._lock:
            self._forget_expired()
            if target.host not in self._by_host:
                lookup: Future[Sequence[str]] = Future()
                self._threads.run(partial(self._look_up, target.host, lookup))
                self._by_host[target.host] = lookup
            return self._by_host[target.host]

    def prepare(self, target: Url) -> None:
        """Look the host up now, unless what is known of it will last until it is needed."""
        with self._lock:
            expiry_sec = self._expiry_sec_by_host.get(target.host)
            if expiry_sec is not None and expiry_sec < time.monotonic() + _PREPARED_SEC:
                del self._expiry_sec_by_host[target.host], self._by_host[target.host]
        self.start(target)

    def vet(self, target: Url, addresses: Sequence[str]) -> tuple[str, ...]:
        """The addresses to try, in order. Raises AttemptFailed if that leaves none."""
        allowed = [address for address in addresses if self._allows(address, target.scheme)]
        if not allowed:
            raise AttemptFailed("ssrf_blocked" if addresses else "dns_error")
        return tuple(allowed[:_MAX_ADDRESSES])

    def close(self) -> None:
        self._threads.close()

    def _look_up(self, host: str, lookup: Future[Sequence[str]]) -> None:
        try:
            addresses = self._resolve(host)
        except Exception:  # Whatever the resolver raises, those who wait need an answer.
            addresses = ()
        with self._lock:
            if addresses:
                self._expiry_sec_by_host[host] = time.monotonic() + _CACHE_SEC
            else:
                del self._by_host[host]
        lookup.set_result(addresses)

    def _forget_expired(self) -> None:
        now_sec = time.monotonic()
        while self._expiry_sec_by_host and next(iter(self._expiry_sec_by_host.values())) <= now_sec:
            host, _ = self._expiry_sec_by_host.popitem(last=False)
            del self._by_host[host]
