"""`agentcron import-crontab`: a crontab, as a file for `apply`."""

import sys
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import click

from agentcron.entrypoints.cli.job.text import printable
from agentcron.entrypoints.cli.times import machine_zone

MAX_CRONTAB_BYTES = 256 * 1024


@click.command("import-crontab")
@click.argument("file", type=click.File("rb"), required=False)
@click.option(
    "--timezone", "-z", metavar="ZONE", help="For lines with no CRON_TZ.  [default: this machine's]"
)
@click.option(
    "--system",
    is_flag=True,
    help="Each line names a user. Taken as given for /etc/crontab and files in cron.d.",
)
@click.option("--prefix", default="cron", show_default=True, help="What each name starts with.")
def import_crontab(file: BinaryIO | None, timezone: str | None, system: bool, prefix: str) -> None:
    """Print a crontab as a file for `apply`. Nothing is changed.

    With no FILE it reads standard input or, if that is a terminal, `crontab -l`. Each line that
    cannot be kept is reported on standard error.

    \b
        agentcron import-crontab > jobs.toml
        agentcron apply jobs.toml
    """
    import getpass

    from agentcron.adapters.clock import SystemClock
    from agentcron.core.base.errors import Refusal
    from agentcron.core.schedules.zones import canonical_zone
    from agentcron.core.targets.declared import check_name
    from agentcron.entrypoints.crontab.converting import Converter
    from agentcron.entrypoints.crontab.writing import as_toml

    try:
        zone = canonical_zone(timezone or machine_zone(), "--timezone")
        check_name(prefix)
    except Refusal as refusal:
        raise click.UsageError(refusal.message.replace("A target's name", "--prefix")) from None
    path = Path(str(getattr(file, "name", ""))).absolute()
    has_users = system or path == Path("/etc/crontab") or path.parent.name == "cron.d"
    converter = Converter(prefix, zone, getpass.getuser(), has_users, SystemClock().now_ms())
    sections = converter.convert(_text_of(file or _usual_source()))
    for section in sections:
        lost = [f"NOT KEPT. {section.why_not_kept}"] if section.why_not_kept else []
        for text in lost + section.warnings:
            click.echo(printable(f"Line {section.line.number}: {text}"), err=True)
    if not (job_count := sum(it.job is not None for it in sections)):
        raise click.ClickException("No line of the crontab became a job.")
    click.echo(as_toml(sections).encode(), nl=False)
    lost_count = sum(it.why_not_kept is not None for it in sections)
    click.echo(f"Jobs: {job_count}. Lines not kept: {lost_count}. Nothing was changed.", err=True)


def _usual_source() -> BinaryIO:
    import subprocess

    if not sys.stdin.isatty():
        return sys.stdin.buffer
    click.echo("Reading `crontab -l`.", err=True)
    try:
        return BytesIO(subprocess.check_output(["crontab", "-l"]))
    except (OSError, subprocess.CalledProcessError):
        raise click.ClickException("`crontab -l` gave no crontab. Give FILE.") from None


def _text_of(source: BinaryIO) -> str:
    content = source.read(MAX_CRONTAB_BYTES + 1)
    if len(content) > MAX_CRONTAB_BYTES:
        raise click.ClickException(f"A crontab can have up to {MAX_CRONTAB_BYTES // 1024} KB.")
    if b"\0" in content:
        raise click.ClickException("It is not UTF-8 text. Save it again with that encoding.")
    # Cron reads bytes, so a comment in another encoding is no fault.
    return content.decode("utf-8-sig", errors="surrogateescape")
