import json
import logging

import click

from agentcron.entrypoints.cli.up import one_line_failures
from agentcron.entrypoints.config.escaping import printable

_COLORS = {"ok": "green", "skipped": None, "warning": "yellow", "failure": "red"}
_ELSEWHERE = (
    "The service in AGENTCRON_URL was not checked, since that needs its store. Run this on its "
    "machine, with AGENTCRON_STORE as the service has it."
)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as one JSON object.")
@click.pass_context
def doctor(context: click.Context, as_json: bool) -> None:
    """Check a deployment, and say how to fix what is wrong.

    Run it with the service's settings and user. It changes nothing. It exits 1 if there is a
    failure, and 0 if there are only warnings.
    """
    from agentcron.entrypoints.config.container import Container
    from agentcron.entrypoints.config.home import Home
    from agentcron.entrypoints.config.location import locate
    from agentcron.entrypoints.doctor.examination import examine
    from agentcron.entrypoints.doctor.own_service import check_own_service

    # What a store logs as it opens is among the findings.
    logging.getLogger("agentcron").addHandler(logging.NullHandler())
    with one_line_failures():
        location = locate()
        report = examine(location.environment(), (context.obj or Container()).clock())
        if location.store == "own":
            check_own_service(report, Home())
        elif location.store == "none" and location.url:
            report.add("service", "warning", _ELSEWHERE)
    failures, warnings = report.count("failure"), report.count("warning")
    if as_json:
        findings = [finding._asdict() for finding in report.findings]
        click.echo(json.dumps({"ok": not failures, "findings": findings}, indent=2))
    else:
        for check, level, message in report.findings:
            # A path or a value may hold a control character, or bytes that are not text.
            shown = printable(message)
            click.echo(f"{click.style(f'{level:8}', fg=_COLORS[level])} {check:11} {shown}")
        click.echo(f"Failures: {failures}. Warnings: {warnings}.")
    context.exit(1 if failures else 0)
