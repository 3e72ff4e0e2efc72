"""`agentcron preview`: what a schedule means and when it fires, with no service running."""

import json
from typing import TYPE_CHECKING, Any

import click

from agentcron.entrypoints.cli.job.fields import given, quiet_options, schedule_of
from agentcron.entrypoints.cli.job.options import json_option
from agentcron.entrypoints.cli.times import machine_zone

if TYPE_CHECKING:
    from agentcron.core.schedules.schedule import Dialect

_EXAMPLES = """\b
Examples:
  agentcron preview '0 9 * * MON-FRI' --timezone Europe/Berlin
  agentcron preview 'every other Friday at 9'
  agentcron preview 'FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=16'
  agentcron preview --run-at 2040-05-06T10:00 --timezone America/Chicago
  agentcron preview --interval-sec 5400 --count 3
  agentcron preview '@every 2h 30m' --dialect named
"""
_OPTION_BY_FIELD = {
    "schedule.cron": "CRON",
    "schedule.phrase": "The phrase",
    "schedule.rrule": "The rule",
    "schedule.timezone": "--timezone",
    "schedule.interval_sec": "--interval-sec",
    "schedule.run_at": "--run-at",
}


@click.command(epilog=_EXAMPLES)
@click.argument("words", nargs=-1, metavar="[WHEN]")
@click.option(
    "--timezone",
    "-z",
    metavar="ZONE",
    help="The IANA zone of WHEN or --run-at.  [default: UTC for CRON, or else this machine's]",
)
@click.option("--interval-sec", type=int, help="An interval, in place of WHEN.")
@click.option("--run-at", metavar="TIME", help="A single ISO 8601 time, in place of WHEN.")
@click.option("--after", metavar="TIME", help="List occurrences after this time.  [default: now]")
@click.option(
    "--count", "-n", type=click.IntRange(1, 100), default=5, show_default=True, help="How many."
)
@click.option(
    "--dialect",
    type=click.Choice(["job", "named"], case_sensitive=False),
    default="job",
    show_default=True,
    help="Whose cron rules apply: a job's or a named schedule's.",
)
@quiet_options
@json_option
def preview(
    words: tuple[str, ...],
    timezone: str | None,
    interval_sec: int | None,
    run_at: str | None,
    after: str | None,
    count: int,
    dialect: "Dialect",
    as_json: bool,
    **quiet: Any,
) -> None:
    """Show what a schedule means and when it fires.

    WHEN is a cron expression (CRON), a phrase or an RRULE. Put it in quotes, or the shell turns
    each * into file names. Needs no running service.
    """
    from agentcron.adapters.clock import SystemClock
    from agentcron.core.base.errors import Refusal
    from agentcron.core.base.instants import format_instant, parse_instant
    from agentcron.core.jobs.quiet_fields import read_when
    from agentcron.core.schedules.preview import preview as preview_schedule
    from agentcron.core.schedules.timing import Timing
    from agentcron.core.schedules.when import schedule_fields

    if [bool(words), interval_sec is not None, run_at is not None].count(True) != 1:
        raise click.UsageError("Give exactly one of WHEN, --interval-sec and --run-at.")
    members: dict[str, Any] = schedule_fields(" ".join(words)) if words else {}
    if members.keys() & {"phrase", "rrule"}:
        timezone = schedule_of(" ".join(words), timezone).get("timezone")
    elif interval_sec is not None and any(quiet.values()):
        timezone = timezone or machine_zone()
    members |= given({"timezone": timezone, "interval_sec": interval_sec, "run_at": run_at})
    try:
        after_ms = SystemClock().now_ms()
        if after is not None:
            after_ms = parse_instant(after, "--after", round_down=True)
        schedule, options = read_when({"schedule": members, **quiet}, after_ms, dialect=dialect)
    except Refusal as refusal:
        message = refusal.message
        for field, option in _OPTION_BY_FIELD.items():
            message = message.replace(field, option)
        if len(words) > 1 and "cron" in members:
            message += " Put CRON in quotes, or the shell turns each * into file names."
        raise click.ClickException(message) from None

    timing = Timing(schedule, 0, None, None, None, options.quiet)
    result = preview_schedule(timing, after_ms=after_ms, count=count, timezone=timezone)
    if as_json:
        from agentcron.entrypoints.shapes.views.service import preview_view

        click.echo(json.dumps(preview_view(result, SystemClock().now_ms())))
        return
    click.secho(result.description, bold=True)
    for occurrence in result.occurrences:
        click.echo(f"  {format_instant(occurrence.at_ms)}  {occurrence.local}")
    click.echo(f"Runs per day: {result.runs_per_day:g}")
    for warning in result.warnings:
        click.secho(f"Warning: {warning}", fg="yellow")
