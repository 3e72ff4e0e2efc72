"""The wiring: the one place that chooses which adapter serves which port."""

import os
from importlib import import_module
from typing import Any

from dependency_injector.containers import DeclarativeContainer
from dependency_injector.providers import Callable, Factory, Object, ThreadSafeSingleton

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import SystemClock
from agentcron.adapters.notifier import AppriseNotifier
from agentcron.adapters.parser import ChildParser
from agentcron.adapters.storage.urls import open_store
from agentcron.adapters.transport.resolver import system_resolver
from agentcron.core.alerts.sending import alert_guard
from agentcron.core.assembly import open_engine
from agentcron.core.wire.addresses import ANY_ADDRESS
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from agentcron.entrypoints.config.keys import find_keys
from agentcron.entrypoints.config.settings import Settings

_TRANSPORTS = {
    "urllib3": "agentcron.adapters.transport.urllib3:Urllib3Transport",
    "curl": "agentcron.adapters.transport.curl:CurlTransport",
}


def _build_lazily(path: str, /, *args: object, **kwargs: object) -> Any:
    """Import a class on first use and build it, so that a process loads only what it needs."""
    module, name = path.split(":")
    return getattr(import_module(module), name)(*args, **kwargs)


def _commands(settings: Settings) -> Any:
    path = "agentcron.adapters.commands.local:LocalCommands"
    return _build_lazily(path) if settings.runs_commands else None


class Container(DeclarativeContainer):
    settings = ThreadSafeSingleton(lambda: Settings.from_environment(os.environ))
    policy = ThreadSafeSingleton(Settings.policy, settings)
    # Set by whoever serves the API. With None, the engine uses the one that the API stored.
    public_url: Object[str | None] = Object(None)

    clock = ThreadSafeSingleton(SystemClock)
    resolver = Object(system_resolver)
    proxy = Callable(Settings.outbound_proxy, settings)
    keys = Callable(find_keys, settings.provided.secret_keys, settings.provided.store_url)
    cipher = ThreadSafeSingleton(AesGcmCipher, keys)
    store = ThreadSafeSingleton(
        open_store, settings.provided.store_url, allow_unsafe=settings.provided.allow_unsafe_store
    )
    transport = ThreadSafeSingleton(
        _build_lazily,
        Callable(_TRANSPORTS.__getitem__, settings.provided.transport),
        policy.provided.guard,
        ca_bundle=settings.provided.ca_bundle,
        resolve=resolver,
        proxy=proxy,
    )
    trusted_transport = ThreadSafeSingleton(
        _build_lazily,
        Callable(_TRANSPORTS.__getitem__, settings.provided.transport),
        ANY_ADDRESS,
        ca_bundle=settings.provided.ca_bundle,
        resolve=resolver,
        proxy=proxy,
    )
    commands = ThreadSafeSingleton(_commands, settings)
    notifier = ThreadSafeSingleton(AppriseNotifier)
    parser = ThreadSafeSingleton(ChildParser)
    outlets = ThreadSafeSingleton(
        Outlets,
        transport,
        trusted=trusted_transport,
        commands=commands,
        notifier=notifier,
        parser=parser,
    )
    alert_transport = Factory(
        _build_lazily,
        Callable(_TRANSPORTS.__getitem__, settings.provided.transport),
        Callable(alert_guard, settings.provided.allow_networks),
        ca_bundle=settings.provided.ca_bundle,
        resolve=resolver,
        proxy=proxy,
    )

    # The cipher comes first: a key file is made only while there is no database.
    new_engine = Factory(
        open_engine, cipher=cipher, store=store, clock=clock, policy=policy, public_url=public_url
    )
    engine = ThreadSafeSingleton(new_engine)
    worker = ThreadSafeSingleton(Worker, engine, outlets)
