"""How `apply` reaches its service: by the API and, for targets and commands, by the store."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from random import SystemRandom

import click

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import SystemClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.access.operator import operator_key
from agentcron.core.assembly import open_engine
from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.run import Access
from agentcron.entrypoints.apply.targets import OpenStore, open_store
from agentcron.entrypoints.cli.admin.running import opened
from agentcron.entrypoints.cli.in_process import InProcessClient
from agentcron.entrypoints.cli.service import Service
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.connection import header_value
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.location import Location
from agentcron.entrypoints.config.settings import Settings


def is_first_use(service: Service) -> bool:
    """Whether the user's own service is meant, and there has never been one."""
    return service.location == Location("none") and not _has_key()


def empty_service() -> Access:
    """A stand-in for that service, which lasts as long as this command."""
    container = Container()
    container.settings.override(Settings.from_environment(Location("own").environment()))
    cipher, policy = AesGcmCipher([secrets.token_hex()]), container.policy()
    engine = open_engine(MemoryStore(), SystemClock(), cipher, policy, None, SystemRandom())
    api_key = engine.transact(operator_key)
    return Access(InProcessClient(engine, api_key), lambda: open_store(engine, api_key), "")


@contextmanager
def service_access(service: Service, declared: Declared, *, dry_run: bool) -> Iterator[Access]:
    if not (dry_run or _has_key()):
        service.start_if_own()
        has_commands = any(job.command for job in declared.jobs.values())
        if service.location == Location("named") and (declared.targets or has_commands):
            with opened(may_create=True):  # As `target add` does, before the first `serve`.
                pass
    if _has_key():
        header_value(service.api_key, "AGENTCRON_API_KEY")

    @cache
    def store() -> OpenStore:
        try:
            # A key that the store knows shows that it is the service's, whatever the URL.
            engine = (
                resources.enter_context(opened(location=service.location))
                if _has_key()
                else service.engine
            )
        except click.ClickException as problem:
            raise CannotApply(
                "Targets and commands are declared only on the service's machine, in its store, "
                f"which cannot be opened here. {problem.message}"
            ) from None
        return open_store(engine, service.api_key)

    with ExitStack() as resources:
        # An agent is checked by the running service's settings, which its store does not hold.
        if declared.agents or service.location == Location("none"):
            client = resources.enter_context(Client(service.url, api_key=service.api_key))
        else:
            client = service.owner
        yield Access(client, store, "" if service.location.store == "own" else socket.gethostname())


def _has_key() -> bool:
    return bool(os.environ.get("AGENTCRON_API_KEY", "").strip())
