import click


@click.command()
def demo() -> None:
    """Watch a job go from challenge to signed trigger.

    Starts the real service and a local receiver, takes a few seconds, needs no setting and
    leaves no file behind.
    """
    from agentcron.entrypoints.cli.demo.story import tell

    tell()
