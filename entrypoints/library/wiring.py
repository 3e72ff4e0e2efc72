"""The service's container, with an embedding program's own settings and adapters put in."""

import os
import secrets
from collections.abc import Mapping

from agentcron.adapters.storage.urls import MEMORY_URL
from agentcron.adapters.transport.handlers import Handler, HandlerTransport
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.commands import Commands
from agentcron.core.ports.store import Store
from agentcron.core.ports.transport import Transport
from agentcron.core.worker.outlets import Outlets
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.settings import Settings
from agentcron.entrypoints.library.runner import Runner


def wire(
    store: str | Store | None,
    variables: Mapping[str, str],
    clock: Clock | None,
    transport: Transport | None,
    commands: Commands | None,
) -> Container:
    container = Container()
    if isinstance(store, str):
        variables = {**variables, "AGENTCRON_STORE": store}
    elif isinstance(store, os.PathLike):
        raise CannotStart(f"Give Scheduler a URL, not a path: sqlite:///{store}")
    elif store is not None:
        container.store.override(store)
        variables = {"AGENTCRON_RUN_COMMANDS": "false", **variables}  # Machines may share it.
    settings = Settings.from_environment(variables)
    if not settings.secret_keys:
        if container.store.overridden:
            raise CannotStart("With a store of your own, give Scheduler a secret_key.")
        if settings.store_url.lower() == MEMORY_URL:
            container.keys.override([secrets.token_hex(32)])  # The data will not outlive it.
    container.settings.override(settings)
    container.public_url.override(settings.public_url)
    if clock is not None:
        container.clock.override(clock)
    if transport is not None:
        container.transport.override(transport)
    if commands is not None:
        container.commands.override(commands)
    return container


def new_runner(container: Container, handlers: Mapping[str, Handler]) -> Runner:
    """A runner for this process alone: a fork inherits no threads, and may share no connection."""
    container.transport.reset()
    container.trusted_transport.reset()
    container.commands.reset()
    container.notifier.reset()
    container.parser.reset()
    transport = HandlerTransport(handlers, container.transport())
    outlets = Outlets(
        transport,
        handlers,
        # The program's own transport carries everything, behind whatever guard it has.
        trusted=transport if container.transport.overridden else container.trusted_transport(),
        commands=container.commands(),
        notifier=container.notifier(),
        parser=container.parser(),
        stop_handler=transport.stop,
    )
    return Runner(container.engine(), transport, outlets)
