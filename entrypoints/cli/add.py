"""`agentcron add`: from nothing to a scheduled job."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from agentcron.entrypoints.cli.after_dashes import CommandAfterDashes
from agentcron.entrypoints.cli.job.fields import given, schedule_of, setting_options, work_options
from agentcron.entrypoints.cli.job.options import json_option, url_option
from agentcron.entrypoints.cli.job.text import printable, schedule_text, table
from agentcron.entrypoints.cli.times import from_now, local

if TYPE_CHECKING:
    from agentcron.core.targets.recipes import Recipe
    from agentcron.entrypoints.cli.service import Service
    from agentcron.entrypoints.shapes.views.jobs import ConditionView
    from agentcron.entrypoints.shapes.views.owned import OwnedJob


@click.command(cls=CommandAfterDashes, no_args_is_help=True)
@click.argument("name")
@click.argument("when")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@work_options
@click.option("--cwd", metavar="DIR", help="COMMAND's folder.  [default: this one]")
@click.option("--env", metavar="VAR", multiple=True, help="A variable to pass on to COMMAND.")
@setting_options
@url_option
@json_option
def add(
    name: str,
    when: str,
    command: tuple[str, ...],
    cwd: str | None,
    env: tuple[str, ...],
    timezone: str | None,
    url: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Schedule a command or a target. The same NAME again replaces the job's settings.

    WHEN is a phrase, a cron expression or an RRULE, in quotes. If there is no service, this
    starts your own.

    \b
        agentcron add standup "weekdays at 9:00" -- claude -p "Summarize yesterday's commits"
        agentcron add news "every 2 hours" --to helper --prompt "Any news?" --then phone
    """
    from agentcron.entrypoints.cli.service import open_service
    from agentcron.entrypoints.config.target_recipes import build_recipe

    fields = given(options)
    if bool(command) == ("target" in fields):
        raise click.UsageError("Give either --to TARGET or -- COMMAND, and put WHEN in quotes.")
    if (cwd or env) and not command:
        raise click.UsageError("--cwd and --env are for a COMMAND. A target has its own.")
    with open_service(url) as service:
        # What can be checked here comes first, so that a mistake starts no service.
        fields["schedule"] = _checked_schedule(when, timezone)
        recipe = (
            build_recipe(os.environ, command=command, cwd=cwd or "", env=env) if command else None
        )
        service.start_if_own()
        job = _put_job(service, name.strip(), fields, recipe)
        condition = service.owner.job(job["job_id"]).condition()
        if as_json:
            click.echo(json.dumps({**job, "condition": condition, "service": service.description}))
        else:
            click.echo("\n".join(map(printable, _lines(service, job, condition))))
        service.warn_if_no_worker(service.owner)


def _checked_schedule(when: str, timezone: str | None) -> Any:
    from agentcron.adapters.clock import SystemClock
    from agentcron.core.base.errors import Refusal
    from agentcron.core.schedules.parsing import parse_schedule

    schedule = schedule_of(when, timezone)
    try:
        parse_schedule(**schedule, now_ms=SystemClock().now_ms())
    except Refusal:
        from agentcron.entrypoints.config.location import locate

        # A time that has passed may be one that the job has already, which only its service knows.
        if locate().store == "none":
            raise
    return schedule


def _put_job(
    service: "Service", name: str, fields: dict[str, Any], recipe: "Recipe | None"
) -> "OwnedJob":
    """Make the job match. Its own command is replaced only if the rest will be taken too."""
    from agentcron.client import NotFound
    from agentcron.core.access.authority import authenticate
    from agentcron.core.management import declaring_targets as targets
    from agentcron.core.targets.declared import name_for_job

    owner, own_target, had_own = service.owner, name_for_job(name), False
    with suppress(NotFound):
        had_own = owner.job_by_key(name).get("target") == own_target
    try:
        if recipe:
            fields = {**fields, "target": own_target}
            if had_own:
                owner.ensure_job(name, **fields, dry_run=True)
            targets.declare_for_job(service.engine, name, recipe)
            service.engine.transact(
                lambda tx: targets.set_grant(
                    tx, own_target, authenticate(tx, service.api_key).holder.id, granted=True
                )
            )
        job = owner.ensure_job(name, **fields)
    except Exception:
        if recipe and not had_own:
            targets.remove_for_job(service.engine, name)
        raise
    if had_own and not recipe:
        targets.remove_for_job(service.engine, name)
    return job


def _lines(service: "Service", job: "OwnedJob", condition: "ConditionView") -> Iterator[str]:
    name = shlex.quote(job.get("key", ""))
    yield f"{name}: {schedule_text(job)}"
    yield from (
        f"  {line}" for line in table([(local(at), from_now(at)) for at in condition["next_runs"]])
    )
    if job["status"] == "completed":
        yield f"  It has had its last run. To start afresh, first: agentcron job delete {name}"
    elif job["status"] != "active":
        yield f"  It is {job['status']}. To go on: agentcron job resume {name}"
    yield f"Service: {service.description}"
    yield f"Results: agentcron logs {name}"
