"""`agentcron logs`: one job's latest runs, with what they answered."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import click

from agentcron.entrypoints.cli.job.options import job_argument, with_session
from agentcron.entrypoints.cli.job.text import log_lines, next_run

if TYPE_CHECKING:
    from agentcron.client import Job
    from agentcron.entrypoints.cli.job.session import Session
    from agentcron.entrypoints.shapes.views.runs import RunDetail, RunView

_LOOK_EVERY_SEC = 0.5
_RUNS_FOLLOWED = 50


@click.command()
@job_argument
@click.option(
    "--count", "-n", type=click.IntRange(1, 10**6), default=5, show_default=True, help="How many."
)
@click.option("--follow", "-f", is_flag=True, help="Go on, and print each run as it ends.")
@with_session
def logs(session: "Session", id_or_name: str, count: int, follow: bool) -> None:
    """Show a job's latest runs, with their results."""
    job = session.job(id_or_name)
    latest = list(islice(_telling(job.runs()), max(count, _RUNS_FOLLOWED * follow)))
    runs = [job.run(run["run_id"]) for run in reversed(latest[:count])]
    if session.as_json and not follow:
        click.echo(json.dumps({"runs": runs}))
        return
    for run in runs:
        _print(run, session.as_json)
    if not runs:
        coming = next_run(job.condition())
        click.echo(
            "No runs yet." + (f" The first is due {coming}." if coming else ""), err=session.as_json
        )
    session.warn_if_no_worker(id_or_name)
    if follow:
        shown = {(run["run_id"], run["final_at"]) for run in (*latest, *runs)}
        with suppress(KeyboardInterrupt):
            _follow(job, shown, session.as_json)


def _follow(job: "Job", shown: set[tuple[str, str | None]], as_json: bool) -> None:
    """A run that is sent again ends a second time, so each is known by its id and its end."""
    from agentcron.client import NoAnswer

    while True:
        time.sleep(_LOOK_EVERY_SEC)
        with suppress(NoAnswer):  # The service may be restarting.
            for run in reversed(list(_telling(islice(job.runs(), _RUNS_FOLLOWED)))):
                if run["final_at"] and (ending := (run["run_id"], run["final_at"])) not in shown:
                    _print(job.run(run["run_id"]), as_json)
                    shown.add(ending)


def _telling(runs: Iterable["RunView"]) -> Iterator["RunView"]:
    """Without the checks that found nothing, which would bury the results."""
    return (run for run in runs if run["final_reason"] != "unchanged")


def _print(run: "RunDetail", as_json: bool) -> None:
    click.echo(json.dumps(run) if as_json else "\n".join([*log_lines(run), ""]))
