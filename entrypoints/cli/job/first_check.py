"""Waits for a new watch's first check, so that a wrong selector is found now and not tomorrow."""

import time
from collections.abc import Iterator

import click

from agentcron.core.jobs.causes import NO_COMMAND_WORKER
from agentcron.entrypoints.cli.job.text import text_lines
from agentcron.entrypoints.cli.service import Service
from agentcron.entrypoints.shapes.views.jobs import JobView
from agentcron.entrypoints.shapes.views.runs import RunDetail

_PATIENCE_SEC = 40
_LOOK_EVERY_SEC = 0.1


def awaited_check(service: Service, view: JobView) -> RunDetail | None:
    """The job's latest check, once it has been answered. None if none comes in time."""
    if "watch" not in view or view["status"] != "active" or service.worker_warning(service.owner):
        return None
    job = service.owner.job(view["job_id"])
    if job.condition()["cause"] == NO_COMMAND_WORKER:
        return None
    give_up_at_sec = time.monotonic() + _PATIENCE_SEC
    while (run := next((it for it in job.runs() if "check" in it), None)) and (
        time.monotonic() < give_up_at_sec
    ):
        if run["check"]["result"] or run["status"] != "pending":
            return job.run(run["run_id"])
        time.sleep(_LOOK_EVERY_SEC)
    return None


def check_lines(run: RunDetail | None) -> Iterator[str]:
    if run is None:
        yield "It has not been checked just now."
        return
    if run["check"]["problem"]:
        yield f"Its latest check failed. {run['check']['problem']}"
    elif run["check"]["result"] == "first":
        yield "Its first check woke nobody, and saw this:"
    else:
        yield "Its watch goes on from where it was."
        return
    yield from (
        f"  {line}" for line in text_lines(run["result"]["text"] if "result" in run else "")
    )


def refuse_if_failed(run: RunDetail | None) -> None:
    if run and run["check"]["problem"]:
        raise click.ClickException(
            "The job is saved, but its check failed. Try again, perhaps with other options, or "
            "wait for its next check."
        )
