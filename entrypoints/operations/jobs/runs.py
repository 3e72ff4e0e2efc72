"""A job's run log and statistics."""

from collections.abc import Mapping
from typing import Any

from agentcron.core.base.instants import parse_instant
from agentcron.core.jobs.job import Job
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.jobs.managing import managed_job
from agentcron.entrypoints.operations.operation import Call, Routes
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.views import runs as views

routes = Routes()


def period_ms(query: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """The instants of `since` and `until`, where they are given."""
    return (
        parse_instant(query["since"], "since") if "since" in query else None,
        parse_instant(query["until"], "until", round_down=True) if "until" in query else None,
    )


def page_of_runs(tx: Transaction, job: Job, query: Mapping[str, Any]) -> run_log.RunPage:
    """The page of the job's runs that a loaded `RunsQuery` asks for."""
    since_ms, until_ms = period_ms(query)
    runs = run_log.newest_first(
        tx,
        job,
        since_ms=since_ms,
        until_ms=until_ms,
        status=query.get("status"),
        cursor=query.get("cursor"),
    )
    return run_log.first_page(runs, query["limit"])


@routes.add("listRuns", "GET /v1/jobs/{id}/runs", "management_token", query=schemas.RunsQuery())
def list_runs(tx: Transaction, call: Call) -> views.RunsPage:
    """The runs that are kept, newest first."""
    job = managed_job(tx, call)
    runs, next_cursor = page_of_runs(tx, job, call.query)
    return {"job_id": job.id, "runs": list(map(views.run_view, runs)), "next_cursor": next_cursor}


@routes.add("getRun", "GET /v1/jobs/{id}/runs/{run_id}", "management_token")
def get_run(tx: Transaction, call: Call) -> views.RunDetail:
    """One run, with each attempt and what the webhook answered."""
    return shared.get_run(tx, call, managed_job(tx, call))


@routes.add("runJob", "POST /v1/jobs/{id}/run", "management_token", status=202)
def run_job(tx: Transaction, call: Call) -> views.RunDetail:
    """Fire the job now. It counts toward max_runs, and the timetable does not move."""
    return shared.run_now(tx, managed_job(tx, call))


@routes.add("retryRun", "POST /v1/jobs/{id}/runs/{run_id}/retry", "management_token", status=202)
def retry_run(tx: Transaction, call: Call) -> views.RunDetail:
    """Send a failed, superseded or missed run again, under the same delivery_id."""
    return shared.retry_run(tx, call, managed_job(tx, call))


@routes.add("stopRun", "POST /v1/jobs/{id}/runs/{run_id}/stop", "management_token")
def stop_run(tx: Transaction, call: Call) -> views.RunDetail:
    """Stop a run that is waiting or under way. It is not retried, and counts as no failure."""
    return shared.stop_run(tx, call, managed_job(tx, call))


@routes.add("getStats", "GET /v1/jobs/{id}/stats", "management_token", query=schemas.StatsQuery())
def get_stats(tx: Transaction, call: Call) -> views.Stats:
    """How punctual and how successful the job's runs were."""
    job = managed_job(tx, call)
    return shared.get_stats(tx, call, job.id, [job])
