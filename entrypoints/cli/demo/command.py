import click


@click.command()
def demo() -> None:
    """Watch a command job and a signed webhook at work.

    Starts the real service and a local receiver, takes a few seconds, needs no setting and
    leaves no file behind.
    """
    from agentcron.entrypoints.cli.demo.story import tell

    tell()
