"""`agentcron job backfill`."""

import shlex
from datetime import datetime
from typing import TYPE_CHECKING

import click

from agentcron.entrypoints.cli.job.options import job_argument, with_session
from agentcron.entrypoints.cli.job.text import backfill_text, printable
from agentcron.entrypoints.cli.times import PastTime, local

if TYPE_CHECKING:
    from agentcron.entrypoints.cli.job.session import Session
    from agentcron.entrypoints.shapes.views.backfills import BackfillPlan


@click.command()
@job_argument
@click.option("--from", "since", type=PastTime(), help="Such as yesterday, 3d or 2027-01-31.")
@click.option(
    "--to", "until", type=PastTime(ends_day=True), help="A day counts whole.  [default: now]"
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--stop", is_flag=True, help="Stop the backfill that is under way.")
@with_session
def backfill(
    session: "Session",
    id_or_name: str,
    since: datetime | None,
    until: datetime | None,
    yes: bool,
    stop: bool,
) -> None:
    """Run a job's past occurrences, oldest first and one at a time.

    It leaves out those that have succeeded, and shows the count and asks before it starts.
    """
    if bool(since or until) if stop else since is None:
        raise click.UsageError("Give either --from, perhaps with --to, or --stop.")
    if not session.is_owned(id_or_name):
        session.find(id_or_name)  # It refuses a name that is not known at all.
        raise click.ClickException("Only a job that an API key owns can be backfilled.")
    handle, name = session.job(id_or_name), shlex.quote(id_or_name.strip())
    if since is None:
        view = handle.stop_backfill()
        session.report(view, [f"Backfill: {backfill_text(view) or 'none'}"])
        return
    plan = handle.backfill(since, until or datetime.now().astimezone(), dry_run=True)
    if not (plan["first"] and plan["last"]):
        why = _skipped(plan) or " The schedule has no past occurrence in that span."
        session.report(plan, [f"Nothing to run.{why}"])
        return
    count = f"{plan['count']:,} run{'s' * (plan['count'] != 1)}"
    said = f"{count}, from {local(plan['first'])} to {local(plan['last'])}.{_skipped(plan)}"
    click.echo(printable(said), err=True)
    if not yes:
        click.confirm("Start?", abort=True, err=True)
    started = handle.backfill(plan["first"], plan["last"])
    started["skipped"] = plan["skipped"] + plan["count"] - started["count"]
    advice = [
        f"Started. To see how far it is: agentcron job show {name}",
        f"To stop it: agentcron job backfill {name} --stop",
    ]
    session.report(started, advice)
    session.warn_if_no_worker(id_or_name)


def _skipped(plan: "BackfillPlan") -> str:
    return f" Left out, as succeeded or under way: {plan['skipped']:,}." if plan["skipped"] else ""
