"""`agentcron target`, whose commands are in the files beside this one."""

import click

from agentcron.entrypoints.cli.lazy_group import LazyGroup


def _commands() -> list[click.Command]:
    from agentcron.entrypoints.cli.target.declaring import add, grant, list_targets, remove, show
    from agentcron.entrypoints.cli.target.testing import test

    return [add, list_targets, show, test, grant, remove]


@click.group(cls=LazyGroup, load=_commands)
def target() -> None:
    """Declare what jobs can wake: agents, commands and chats.

    It works on the service's store, so run it on that machine.
    """
