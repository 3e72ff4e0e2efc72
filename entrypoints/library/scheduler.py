"""The public object. It calls the same use cases as the REST API, and returns the same shapes."""

import asyncio
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Self, TypeVar
from wsgiref.types import WSGIApplication

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.transport.handlers import Handler
from agentcron.core.base.errors import CannotStart, invalid
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.commands import Commands
from agentcron.core.ports.store import Store
from agentcron.core.ports.transport import Transport
from agentcron.core.targets.handler import handler_url
from agentcron.core.wire.messages import Trigger
from agentcron.entrypoints.library.jobs import JobCalls
from agentcron.entrypoints.library.runner import Runner
from agentcron.entrypoints.library.targets import TargetCalls
from agentcron.entrypoints.library.wiring import new_runner, wire
from agentcron.entrypoints.library.work import WorkCalls

Function = TypeVar("Function", bound=Callable[[Trigger], object])


class Scheduler(JobCalls, TargetCalls, WorkCalls):
    """One deployment, inside your program. Building it opens the store, and starts nothing.

    `store` is a URL or your own adapter. `settings` takes any other AGENTCRON_… variable, so
    pass `os.environ` to be configured as the service is. Raises `CannotStart`.
    """

    def __init__(
        self,
        store: str | Store | None = None,
        *,
        secret_key: str | None = None,
        public_url: str | None = None,
        allow_networks: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
        clock: Clock | None = None,
        transport: Transport | None = None,
        commands: Commands | None = None,
    ) -> None:
        given = {
            "AGENTCRON_SECRET_KEY": secret_key,
            "AGENTCRON_PUBLIC_URL": public_url,
            "AGENTCRON_ALLOW_NETWORKS": (
                allow_networks if isinstance(allow_networks, str) else ",".join(allow_networks)
            ),
        }
        variables = {**(settings or {}), **{name: text for name, text in given.items() if text}}
        self._container = wire(store, variables, clock, transport, commands)
        self._engine = self._container.engine()
        self._handlers: dict[str, Handler] = {}
        self._runners: dict[int, Runner] = {}

    def handler(self, name: str) -> Callable[[Function], Function]:
        """A decorator: jobs with `handler=name` call this function with their trigger."""
        url = handler_url(name)

        def register(function: Function) -> Function:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise invalid("handler", "A handler cannot yield: calling it would run nothing.")
            self._handlers[url] = function
            return function

        return register

    def wsgi_app(self) -> WSGIApplication:
        """The HTTP API, to be mounted at `public_url`."""
        if self._container.public_url() is None:
            raise CannotStart("Give Scheduler the public_url at which the app will be mounted.")
        from agentcron.entrypoints.web import create_app  # Only some programs need Falcon.

        return create_app(self._engine, trusted_proxies=self._container.settings().trusted_proxies)

    def run(self) -> None:
        """Work until Ctrl-C, SIGTERM or `stop`, then finish the attempts in flight."""
        runner = self._runner()
        runner.start()
        runner.wait()
        self.stop()

    def start(self) -> None:
        """Work in a background thread, if this process is not doing so already."""
        self._runner().start()

    def stop(self) -> None:
        """Finish the attempts in flight, and stop working in this process."""
        if runner := self._runners.get(os.getpid()):
            runner.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        """Work in the background, and run async handlers on the caller's event loop."""
        self._runner().handlers.loop = asyncio.get_running_loop()
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.stop)  # The loop must go on, for the handlers to end.
        self._runner().handlers.loop = None

    def step(self) -> None:
        """Do all that is due now, and wait for the outcomes."""
        self._runner().run_until(self._engine.clock.now_ms())

    def advance(self, duration: timedelta) -> None:
        """Move a manual clock on, and do each thing at the instant that it falls due."""
        if isinstance(self._engine.clock, SystemClock):
            raise RuntimeError("advance() needs Scheduler(clock=ManualClock()).")
        duration_ms = duration // timedelta(milliseconds=1)
        self._runner().run_until(self._engine.clock.now_ms() + duration_ms)

    def _runner(self) -> Runner:
        """This process's runner."""
        if runner := self._runners.get(os.getpid()):
            return runner
        return self._runners.setdefault(os.getpid(), new_runner(self._container, self._handlers))
