from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

from agentcron.entrypoints.cli.job.backfill import backfill
from agentcron.entrypoints.cli.job.create import create, finish
from agentcron.entrypoints.cli.job.fields import given, schedule_of, setting_options, work_options
from agentcron.entrypoints.cli.job.options import job_argument, with_session
from agentcron.entrypoints.cli.job.text import job_lines, job_table, printable, run_lines
from agentcron.entrypoints.cli.job.usage import local_zone, usage_lines
from agentcron.entrypoints.cli.times import machine_zone

if TYPE_CHECKING:
    from agentcron.client import Job
    from agentcron.core.jobs.runs import RunStatus
    from agentcron.entrypoints.cli.job.credentials import SavedJob
    from agentcron.entrypoints.cli.job.session import Session
    from agentcron.entrypoints.shapes.views.jobs import JobView


@click.group(commands=[backfill, create, finish])
def job() -> None:
    """List, change and remove jobs, or create one for a webhook.

    JOB is a job's name or id. A webhook's tokens and secrets go to a file that only you can read,
    and are never printed.
    """


@job.command("list")
@with_session
def list_(session: "Session") -> None:
    """List your jobs at this service."""
    jobs = [_summary(session, saved) for saved in session.saved_jobs()]
    if owner := session.owner:
        owned = [{**job, "condition": owner.job(job["job_id"]).condition()} for job in owner.jobs()]
        jobs += sorted(owned, key=lambda job: str(job.get("key", "")))
    session.report({"jobs": jobs}, job_table(jobs) if jobs else ["No jobs."])
    if owner and jobs:
        session.service.warn_if_no_worker(owner)


def _summary(session: "Session", saved: "SavedJob") -> dict[str, Any]:
    from agentcron.client import Unauthorized

    summary = {"job_id": saved.job_id, "name": saved.name, "next_run_at": None}
    if saved.management_token is None:
        return summary | {"status": "unfinished"}
    handle = session.client.job(saved.job_id, saved.management_token)
    try:
        view, condition = handle.get(), handle.condition()
    except Unauthorized:
        return summary | {"status": "token_refused"}
    told = {"status": view["status"], "next_run_at": view["next_run_at"], "condition": condition}
    return summary | told


@job.command()
@job_argument
@with_session
def show(session: "Session", id_or_name: str) -> None:
    """Show a job's settings and status, and its last week's tokens, cost and wake-ups saved."""
    handle = session.job(id_or_name)
    view = handle.get()
    if session.is_owned(id_or_name):
        condition, usage = handle.condition(), handle.usage(timezone=local_zone())
        lines = [*job_lines(view, condition), *usage_lines(usage)]
        session.report({**view, "condition": condition, "usage": usage}, lines)
    else:
        session.report_job(view)
    session.warn_if_no_worker(id_or_name)


@job.command()
@job_argument
@click.argument("when", required=False)
@work_options
@setting_options
@with_session
def edit(
    session: "Session", /, id_or_name: str, when: str | None, timezone: str | None, **options: Any
) -> None:
    """Change a job's schedule, or the fields that you give. The rest stay as they are.

    An empty value, as in --then '', clears a field. To change a job's command, `add` it again.
    """
    from agentcron.entrypoints.cli.job.first_check import (
        awaited_check,
        check_lines,
        refuse_if_failed,
    )

    handle = session.job(id_or_name)
    changes: Any = {name: None if it == "" else it for name, it in given(options).items()}
    is_quiet = any(map(changes.get, ("active_hours", "skip_holidays", "skip_dates")))
    if when or timezone or is_quiet:
        current = handle.get()["schedule"]
        if is_quiet and "interval_sec" in current and "timezone" not in current:
            timezone = timezone or machine_zone()
        if when:
            changes["schedule"] = schedule_of(when, timezone, current.get("timezone"))
        elif timezone and ("timezone" in current or (is_quiet and "interval_sec" in current)):
            said = {name: current.get(name) for name in ("cron", "phrase", "rrule")}
            said = given(said) or {"interval_sec": current["interval_sec"]}
            changes["schedule"] = said | {"timezone": timezone}
        elif timezone:
            raise click.UsageError("This job's schedule has no time zone. Give WHEN too.")
    if not changes:
        raise click.UsageError("Give WHEN, or an option for each field to change.")
    is_watch_edit = changes.keys() & {"watch", "select"}
    view = _edit_watch(session, handle, changes) if is_watch_edit else handle.edit(**changes)
    check = awaited_check(session.service, view) if is_watch_edit else None
    session.report_job(view)
    if check and not session.as_json:
        click.echo("\n".join(map(printable, check_lines(check))))
    session.warn_if_no_worker(id_or_name)
    refuse_if_failed(check)


def _edit_watch(session: "Session", handle: "Job", changes: dict[str, Any]) -> "JobView":
    from agentcron.entrypoints.cli.job import own_targets

    view, recipe = handle.get(), None
    key, watch = str(view.get("key", handle.id)), dict(view.get("watch", {}))
    if changes.get("watch"):
        source, recipe = own_targets.watch_of(session.service, key, changes["watch"])
        watch = dict(source)
    elif "watch" in changes:
        watch = {}
    if "select" in changes:
        if not watch:
            raise click.UsageError("--select is for --watch.")
        watch = given(watch | {"select": changes.pop("select")})
    edits: Any = changes | {"watch": watch or None}
    others: Any = {name: it for name, it in changes.items() if name != "watch"}
    return own_targets.write_job(
        session.service,
        key,
        {"watch": recipe} if recipe else {},
        lambda: handle.edit(**edits),
        lambda: others and handle.edit(**others),  # Before the old watch is given up.
    )


@job.command()
@job_argument
@click.option("--status", help="Only runs with this status, such as failed.")
@click.option(
    "--count", "-n", type=click.IntRange(1, 10**6), default=20, show_default=True, help="How many."
)
@with_session
def runs(session: "Session", id_or_name: str, status: "RunStatus | None", count: int) -> None:
    """List a job's runs, newest first."""
    handle = session.job(id_or_name)
    # Only a run's detail says why it is still open.
    found = [
        handle.run(run["run_id"]) if run["status"] == "pending" else run
        for run in islice(handle.runs(status=status), count)
    ]
    session.report({"runs": found}, run_lines(found))


@job.command()
@job_argument
@with_session
def run(session: "Session", id_or_name: str) -> None:
    """Fire a job now. Its timetable does not move."""
    started = session.job(id_or_name).run_now()
    session.report(started, [f"Started {started['run_id']}."])
    session.warn_if_no_worker(id_or_name)


@job.command()
@job_argument
@click.argument("id_or_number", metavar="RUN")
@with_session
def retry(session: "Session", id_or_name: str, id_or_number: str) -> None:
    """Send a failed, superseded or missed run again, under the same delivery id.

    RUN is the run's id, or its number, as `agentcron job runs` shows them.
    """
    from agentcron.core.management.requested_runs import RESENDABLE

    handle, run_id = session.job(id_or_name), id_or_number.strip()
    if run_id.isdecimal():
        runs = chain.from_iterable(handle.runs(status=status) for status in RESENDABLE)
        if not (found := next((run for run in runs if run["run_number"] == int(run_id)), None)):
            raise click.ClickException(f"The job has no failed run with the number {run_id}.")
        run_id = found["run_id"]
    retried = handle.retry_run(run_id)
    session.report(retried, [f"Sending {retried['run_id']} again."])
    session.warn_if_no_worker(id_or_name)


@job.command()
@job_argument
@with_session
def pause(session: "Session", id_or_name: str) -> None:
    """Stop a job's triggers until it is resumed."""
    session.report_job(session.job(id_or_name).pause())


@job.command()
@job_argument
@with_session
def resume(session: "Session", id_or_name: str) -> None:
    """Start a paused or disabled job again."""
    session.report_job(session.job(id_or_name).resume())
    session.warn_if_no_worker(id_or_name)


@job.command()
@job_argument
@click.option("--forget", is_flag=True, help="Only drop its credentials. The service is not told.")
@with_session
def delete(session: "Session", id_or_name: str, forget: bool) -> None:
    """Stop a job for good, and drop its credentials."""
    from agentcron.client import Unauthorized

    if not forget and session.is_owned(id_or_name):
        _delete_owned(session, id_or_name)
        return
    with session.credentials.locked():
        saved, status = session.find(id_or_name), "forgotten"
        # An unfinished job never fires, and the service removes it by itself.
        if saved.management_token and not forget:
            try:
                status = session.client.job(saved.job_id, saved.management_token).delete()["status"]
            except Unauthorized:
                raise click.ClickException(
                    "The service refused the saved token: the job is gone, or its token was "
                    "rotated. To drop it from the file, add --forget."
                ) from None
        session.credentials.forget(saved)
    session.report({"job_id": saved.job_id, "status": status}, [f"{saved.job_id} is {status}."])


def _delete_owned(session: "Session", id_or_name: str) -> None:
    handle = session.job(id_or_name)
    view, deleted = handle.get(), handle.delete()
    key = str(view.get("key", ""))
    session.report(deleted, [f"Deleted {key or handle.id}."])
