"""The service that a command means, and the ways to reach it: its store and its API."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

import click

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.cli.up import one_line_failures, up_text
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import ApiError, NoAnswer
from agentcron.entrypoints.config.escaping import printable
from agentcron.entrypoints.config.home import Address, Home, this_build
from agentcron.entrypoints.config.location import DEFAULT_URL, Location, is_same_url, locate

if TYPE_CHECKING:
    from agentcron.core.storage.engine import Engine

TIMEOUT_SEC = 10


class OutOfReach(click.ClickException):
    """The command lacks what it would need: a key, the store, or any service at all."""


class Service:
    """Each way is opened when it is first used."""

    def __init__(self, location: Location, resources: ExitStack) -> None:
        self.location = location
        self._resources = resources

    def start_if_own(self) -> None:
        """Start the user's own service, if that is meant and it is not running. Call it first."""
        if self.location in (Location("own"), Location("none")) and not Home().address():
            from agentcron.entrypoints.home import control

            with one_line_failures():
                done = control.up(Home())
            if done.about_reboots:
                note(up_text(done))
            self.location = Location("own")

    @cached_property
    def url(self) -> str:
        """Where its API listens."""
        if url := self.location.url or (self._own and self._own.url):
            return url
        if self.location.store == "own":
            raise OutOfReach("Your service is not running. Start it with `agentcron up`.")
        with suppress(click.ClickException):
            return self.engine.deployment.link("") or DEFAULT_URL
        return DEFAULT_URL

    @property
    def registration_token(self) -> str | None:
        return self._own.registration_token if self._own else _variable("REGISTRATION_TOKEN")

    @cached_property
    def engine(self) -> "Engine":
        from agentcron.entrypoints.cli.admin.running import opened

        store, url = self.location
        if store == "none" and not url:
            raise OutOfReach("There is no service yet. `agentcron add` or `up` starts your own.")
        engine = (
            None
            if store == "none"
            else self._resources.enter_context(opened(location=self.location))
        )
        if engine is None or (url and not is_same_url(url, engine.deployment.link(""))):
            raise OutOfReach(
                f"This needs the store of the service at {url}. Run it on that machine, with "
                "AGENTCRON_STORE as the service has it."
            )
        return engine

    @cached_property
    def api_key(self) -> str:
        """The key in AGENTCRON_API_KEY, or else the operator's."""
        from agentcron.core.access.operator import operator_key

        if key := _variable("API_KEY") or (self._own and self._own.api_key):
            return key
        try:
            return self.engine.transact(operator_key)
        except OutOfReach:
            if self.location.url is None:
                raise
            raise OutOfReach(
                f"Set AGENTCRON_API_KEY to a key of the service at {self.location.url}. Its "
                "operator makes one with `agentcron admin key create`."
            ) from None

    @cached_property
    def owner(self) -> Client:
        """A client with that key. If the store is at hand, it works while the service is down."""
        if self._own or (self.location.url and _variable("API_KEY")):
            client = Client(self.url, api_key=self.api_key, timeout_sec=TIMEOUT_SEC)
            return self._resources.enter_context(client)
        from agentcron.entrypoints.cli.in_process import InProcessClient

        api_key = self.api_key
        return InProcessClient(self.engine, api_key)

    @property
    def description(self) -> str:
        """Which service it is, with no secret in it."""
        if self.location.store == "own":
            return f"your own, at {self._own.url}" if self._own else "your own"
        if self.location.url:
            return self.location.url
        return (
            "that of ./agentcron.db"
            if self.location.store == "folder"
            else "that of AGENTCRON_STORE"
        )

    def worker_warning(self, client: Client) -> str | None:
        """What to say if no worker is running there, so that nothing would fire."""
        if self.location.store == "own":
            # Its supervisor keeps a worker running, though that may have yet to say so.
            advice, is_running = "up", self._own is not None
        else:
            advice, is_running = "serve", client.status()["scheduler"]["state"] == "ok"
        if is_running:
            return None
        return f"No worker is running there, so nothing will fire. Run `agentcron {advice}`."

    def warn_if_no_worker(self, client: Client) -> None:
        if warning := self.worker_warning(client):
            note(f"Warning: {warning}")

    @cached_property
    def _own(self) -> Address | None:
        address = Home().address() if self.location.store == "own" else None
        if address and address.build != this_build():
            note(
                "Warning: your service was started before this version of agentcron was "
                "installed. Run `agentcron up` to restart it."
            )
        return address


@contextmanager
def open_service(url: str | None = None) -> Iterator[Service]:
    """Find the service, and turn whatever goes wrong in reaching it into one line."""
    try:
        with ExitStack() as resources:
            yield Service(locate(url), resources)
    except NoAnswer as error:
        advice = "Start `agentcron serve`, or set --url or AGENTCRON_URL."
        if error.may_have_happened:
            advice = "The request may have been carried out."
        raise click.ClickException(printable(f"{error}. {advice}")) from None
    except ApiError as error:
        if error.code == "method_not_allowed" or "no such path" in error.message:
            raise click.ClickException(
                "The service is older than this command. Upgrade it, and start it again."
            ) from None
        raise click.ClickException(printable(str(error))) from None
    except Refusal as refusal:
        raise click.ClickException(printable(refusal.message)) from None
    except ValueError as error:
        raise click.ClickException(printable(str(error))) from None


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def _variable(stem: str) -> str | None:
    return os.environ.get(f"AGENTCRON_{stem}", "").strip() or None
