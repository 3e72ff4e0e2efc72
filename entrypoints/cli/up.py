"""`agentcron up` and `down`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.cli import startup
from agentcron.entrypoints.cli.job.options import json_option

if TYPE_CHECKING:
    from agentcron.entrypoints.home.control import Up


@click.command()
@click.option("--restart", is_flag=True, help="Stop it first, as after a change of its settings.")
@click.option("--foreground", is_flag=True, help="Be the service, for a process manager of yours.")
@json_option
def up(restart: bool, foreground: bool, as_json: bool) -> None:
    """Start your own service, which returns after a reboot.

    It listens on loopback, and keeps its data in your user folders. `add` and `target add` start
    it for you. After an upgrade, this restarts it.
    """
    from agentcron.entrypoints.config.home import Home
    from agentcron.entrypoints.home import control

    if foreground:
        _be_the_service()
        return
    with one_line_failures():
        done = control.up(Home(), restart=restart, replace_older=True)
    if as_json:
        click.echo(json.dumps({"url": done.address.url}))
    if done.about_reboots or not as_json:
        click.echo(up_text(done), err=as_json)


@click.command()
@json_option
def down(as_json: bool) -> None:
    """Stop your own service. Its jobs are kept, and go on after `up`."""
    from agentcron.entrypoints.config.home import Home
    from agentcron.entrypoints.home import control

    with one_line_failures():
        was_running = control.down(Home())
    said = "Stopped your service." if was_running else "Your service was not running."
    click.echo(json.dumps({"was_running": was_running}) if as_json else said)


def up_text(done: "Up") -> str:
    if done.about_reboots:
        return f"Started your service at {done.address.url}. {done.about_reboots}"
    return f"Your service is running at {done.address.url}."


@contextmanager
def one_line_failures() -> Iterator[None]:
    try:
        yield
    except (CannotStart, OSError) as problem:
        raise click.ClickException(str(problem)) from None


def _be_the_service() -> None:
    import secrets
    from dataclasses import replace
    from functools import partial

    import msgspec

    from agentcron.core.access.operator import operator_key
    from agentcron.entrypoints.config.home import Address, Home, this_build
    from agentcron.entrypoints.config.location import Location
    from agentcron.entrypoints.home.log_file import trim
    from agentcron.entrypoints.processes.listener import listen_on_loopback, local_url
    from agentcron.entrypoints.processes.service import run_service

    home, context = Home(), click.get_current_context()
    with one_line_failures():
        home.make_folders()
        context.with_resource(home.take_lock())
        if last := home.last_address():  # As a crash left it.
            home.save_address(msgspec.structs.replace(last, pid=0))
    with startup.starting("text", is_service=True, location=Location("own")) as container:
        # With a token that only this user can read, no other user of the machine can make a job.
        settings = container.settings()
        token = settings.registration_token or secrets.token_urlsafe()
        container.settings.override(replace(settings, registration_token=token))
        listener = context.with_resource(listen_on_loopback(last.url if last else None))
        url = local_url(*listener.getsockname()[:2])
        container.public_url.override(settings.public_url or url)
        api_key = container.engine().transact(operator_key)
    address = Address(url, os.getpid(), this_build(), api_key, token)
    home.save_address(address)
    withdraw = partial(home.save_address, msgspec.structs.replace(address, pid=0))
    run_service(container, listener, each_turn=partial(trim, home.log), on_stop=withdraw)
