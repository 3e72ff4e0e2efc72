"""A group of commands that are imported on first use, so that the others start quickly."""

from collections.abc import Callable, Iterable
from typing import Any

import click


class LazyGroup(click.Group):
    def __init__(self, *args: Any, load: Callable[[], Iterable[click.Command]], **kwargs: Any):
        super().__init__(*args, **kwargs)
        self._load = load

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [str(command.name) for command in self._load()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self.commands = {str(command.name): command for command in self._load()}
        return super().get_command(ctx, cmd_name)
