"""A second copy of the app, for requests that may wait. It runs on each client's own thread.

A crowd that waits then holds none of the threads that other requests need.
"""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from agentcron.core.ports.store import Store
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.web import create_app

_STORE_THREADS = 16


def may_wait(path: str) -> bool:
    return path.rstrip("/").endswith(("/inbox", "/mcp"))


class WaitingApp:
    def __init__(self, container: Container, max_waiting: int) -> None:
        self._store = _StoreOnThreads(container.store())
        self.wsgi = create_app(
            container.new_engine(store=self._store),
            trusted_proxies=container.settings().trusted_proxies,
            max_waiting=max_waiting,
        )

    def start(self) -> None:
        """Call it after the last fork."""
        self._store.threads = ThreadPoolExecutor(_STORE_THREADS, "store")


class _StoreOnThreads:
    """SQLite would keep a connection, and its cache, for each of a thousand clients' threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.threads: Executor | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._store, name)
        if (threads := self.threads) is None:
            return method
        return lambda *args, **kwargs: threads.submit(method, *args, **kwargs).result()
