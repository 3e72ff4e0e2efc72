"""`agentcron console`."""

import json

import click

from agentcron.entrypoints.cli.job.options import json_option


@click.command()
@json_option
def console(as_json: bool) -> None:
    """Open the console in a browser, signed in as the operator."""
    import webbrowser

    from agentcron.core.console import sessions
    from agentcron.entrypoints.cli.service import note, open_service

    with open_service() as service:
        service.url  # noqa: B018  It refuses a service of one's own that is not running.
        link = service.engine.transact(lambda tx: sessions.issue_link(tx, None))
    click.echo(json.dumps({"url": link.url}) if as_json else link.url)
    if not (as_json or webbrowser.open(link.url)):
        note(f"Open that link. It works once, within {sessions.LINK_LIFETIME_MINUTES} minutes.")
