"""What `export`, `import` and `admin rekey` share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from agentcron.core.base.errors import Refusal
from agentcron.entrypoints.cli import startup

if TYPE_CHECKING:
    from agentcron.entrypoints.config.container import Container

_PROGRESS_EVERY_SEC = 1


@contextmanager
def transferring() -> Iterator["Container"]:
    with startup.starting("text") as container:
        try:
            yield container
        except Refusal as refusal:
            raise click.ClickException(refusal.message) from None


class ProgressLines:
    """A line on standard error every second, which reads as well in a log as on a terminal."""

    def __init__(self) -> None:
        self._next_at_sec = time.monotonic() + _PROGRESS_EVERY_SEC

    def __call__(self, stage: str, rows: int) -> None:
        if time.monotonic() >= self._next_at_sec:
            click.echo(f"{stage}: {rows:,} rows", err=True)
            self._next_at_sec = time.monotonic() + _PROGRESS_EVERY_SEC
