"""`agentcron add`: from nothing to a scheduled job."""

import os
import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from agentcron.core.base import json_text
from agentcron.core.jobs.causes import NO_COMMAND_WORKER
from agentcron.entrypoints.cli.after_dashes import CommandAfterDashes
from agentcron.entrypoints.cli.job.fields import given, schedule_of, setting_options, work_options
from agentcron.entrypoints.cli.job.options import json_option, url_option
from agentcron.entrypoints.cli.job.text import printable, schedule_text, table
from agentcron.entrypoints.cli.times import from_now, local

if TYPE_CHECKING:
    from agentcron.core.targets.declared import Role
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
    watch: str | None,
    select: str | None,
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
        agentcron add docs "every hour" --watch ./docs --to helper --prompt "Check the spelling"
    """
    from agentcron.core.targets.declared import name_for_job
    from agentcron.entrypoints.cli.job import own_targets
    from agentcron.entrypoints.cli.service import open_service

    key, fields = name.strip(), given(options)
    if bool(command) == ("target" in fields):
        raise click.UsageError("Give either --to TARGET or -- COMMAND, and put WHEN in quotes.")
    if (cwd or env) and not command:
        raise click.UsageError("--cwd and --env are for a COMMAND. A target has its own.")
    if select and not watch:
        raise click.UsageError("--select is for --watch.")
    with open_service(url) as service:
        # What can be checked here comes first, so that a mistake starts no service.
        fields["schedule"] = _checked_schedule(when, timezone, fields)
        recipes: dict[Role, Recipe] = {}
        if command:
            fields["target"], recipes["job"] = name_for_job(key), _recipe(command, cwd, env)
        if watch:
            with open_service(url) as as_it_is:
                source, recipe = own_targets.watch_of(as_it_is, key, watch)
            fields["watch"] = source | given({"select": select})
            recipes |= {"watch": recipe} if recipe else {}
        service.start_if_own()
        put = partial(service.owner.ensure_job, key, **fields)
        job = own_targets.write_job(service, key, recipes, put, partial(put, dry_run=True))
        _report(service, job, as_json)


def _recipe(command: tuple[str, ...], cwd: str | None, env: tuple[str, ...]) -> "Recipe":
    from agentcron.entrypoints.config.target_recipes import build_recipe

    return build_recipe(os.environ, command=command, cwd=cwd or "", env=env)


def _report(service: "Service", job: "OwnedJob", as_json: bool) -> None:
    from agentcron.entrypoints.cli.job.first_check import (
        awaited_check,
        check_lines,
        refuse_if_failed,
    )

    check = awaited_check(service, job)
    condition = service.owner.job(job["job_id"]).condition()
    if as_json:
        said = {**job, "condition": condition, "service": service.description}
        click.echo(json_text.dumps(said | given({"latest_check": check})))
    else:
        lines = [*_lines(service, job, condition), *(check_lines(check) if "watch" in job else ())]
        click.echo("\n".join(map(printable, lines)))
    service.warn_if_no_worker(service.owner)
    refuse_if_failed(check)


def _checked_schedule(when: str, timezone: str | None, fields: dict[str, Any]) -> Any:
    from agentcron.adapters.clock import SystemClock
    from agentcron.core.base.errors import Refusal
    from agentcron.core.jobs.quiet_fields import read_when

    schedule = schedule_of(when, timezone)
    try:
        read_when(fields | {"schedule": schedule}, SystemClock().now_ms())
    except Refusal:
        from agentcron.entrypoints.config.location import locate

        # A time that has passed may be one that the job has already, which only its service knows.
        if locate().store == "none":
            raise
    return schedule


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
    elif condition["cause"] == NO_COMMAND_WORKER:
        yield f"  It cannot run yet. {condition['explanation']}."
    yield f"Service: {service.description}"
    yield f"Results: agentcron logs {name}"
