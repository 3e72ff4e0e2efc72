from typing import TYPE_CHECKING, Any, cast

import click

from agentcron.entrypoints.cli.job.fields import given, setting_options
from agentcron.entrypoints.cli.job.options import with_session
from agentcron.entrypoints.cli.job.text import printable

if TYPE_CHECKING:
    from agentcron.entrypoints.cli.job.session import Session
    from agentcron.entrypoints.client.inputs import Timing

_EXAMPLES = """\b
Examples:
  agentcron job create http://127.0.0.1:9000/hook --interval-sec 60 --name tick
  agentcron job create https://agent.example/hook --cron '0 9 * * MON-FRI' -z Europe/Berlin
  agentcron job create --inbox --delay-sec 5 --steerable --name loop
"""
_wait_option = click.option(
    "--wait-sec",
    type=click.IntRange(0, 900),
    default=60,
    show_default=True,
    help="How long to wait for the webhook's echo.",
)


@click.command(epilog=_EXAMPLES)
@click.argument("webhook_url", required=False)
@click.option(
    "--inbox", is_flag=True, help="In place of a URL: triggers wait for `agentcron pull`."
)
@click.option("--cron", help="A cron expression, in quotes.")
@click.option(
    "--timezone", "-z", metavar="ZONE", help="The IANA zone of --cron (default UTC) or --run-at."
)
@click.option("--interval-sec", type=int, help="An interval, in place of --cron.")
@click.option("--run-at", metavar="TIME", help="A single ISO 8601 time, in place of --cron.")
@click.option("--delay-sec", type=int, help="Once, this long from now, in place of --cron.")
@click.option("--name", help="What to call the job in other commands.")
@click.option("--timeout-ms", type=int, help="How long an attempt may take.")
@setting_options
@_wait_option
@with_session
def create(
    session: "Session",
    webhook_url: str | None,
    inbox: bool,
    name: str | None,
    wait_sec: int,
    **options: Any,
) -> None:
    """Create a job, and wait until its webhook, if it has one, is verified."""
    from agentcron.core.jobs.settings import DEFAULTS, read_settings
    from agentcron.entrypoints.cli.job.setup import register

    fields = given(options)
    if len(fields.keys() & {"cron", "interval_sec", "run_at", "delay_sec"}) != 1:
        raise click.UsageError(
            "Give exactly one of --cron, --interval-sec, --run-at and --delay-sec."
        )
    if inbox == (webhook_url is not None):
        raise click.UsageError("Give either a WEBHOOK_URL or --inbox.")
    timing = fields.keys() & {"cron", "timezone", "interval_sec", "run_at", "delay_sec"}
    schedule = cast("Timing", {key: fields.pop(key) for key in timing})
    fields["name"] = (name or "").strip() or None
    # The route's own defaults would drop a wake-up after a night's sleep or a short outage.
    settings = read_settings(fields, DEFAULTS)
    fields["catchup_window_sec"] = settings.catchup_window_sec
    fields["retry_away_sec"] = settings.retry_away_sec
    saved = register(session, webhook_url, schedule, fields)
    session.service.warn_if_no_worker(session.client)
    if not inbox:
        _note(f"Verifying the webhook. If this stops, run `agentcron job finish {saved.job_id}`.")
    _finish(session, saved.job_id, wait_sec, resend=False)


@click.command()
@click.argument("id_or_name", metavar="JOB")
@_wait_option
@with_session
def finish(session: "Session", id_or_name: str, wait_sec: int) -> None:
    """Go on with a create that failed or was interrupted."""
    _finish(session, session.find(id_or_name).job_id, wait_sec, resend=True)


def _finish(session: "Session", job_id: str, wait_sec: int, *, resend: bool) -> None:
    from agentcron.entrypoints.cli.job.setup import wait_for_credentials

    wait_for_credentials(session, job_id, wait_sec, resend=resend)
    _note(f"Its secret and token are in {session.credentials.path}.")
    session.report_job(session.job(job_id).get())


def _note(text: str) -> None:
    click.echo(printable(text), err=True)
