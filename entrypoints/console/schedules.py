"""The page of a job or of an agent's schedule, its controls, and its runs."""

from typing import get_args

from agentcron.core.agents.schedules import needs_a_new_time
from agentcron.core.base.errors import invalid
from agentcron.core.console import controls, punctuality
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.listing.lists import conditions_of
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.console import chart, labels, spend
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

RUNS_SHOWN = 12
_RUN_STATUSES: dict[str, RunStatus] = {status: status for status in get_args(RunStatus)}

pages = Pages()


@pages.get("/jobs/{job_id}")
def show_schedule(tx: Transaction, visit: Visit) -> Page:
    job, agent = visit.visitor.job(tx, visit.path["job_id"])
    status, cursor = visit.query.text("status"), visit.query.text("cursor") or None
    if status and status not in _RUN_STATUSES:
        raise invalid("status", f"status must be one of {', '.join(_RUN_STATUSES)}.")
    runs = run_log.newest_first(tx, job, status=_RUN_STATUSES.get(status), cursor=cursor)
    may_change = controls.is_set_up(job) and visit.visitor.may_change(tx, agent)
    # Only the receiver gets the note, so it is shown only to those who could choose the receiver.
    note = job.progress.steering.note if job.progress.steering and may_change else None
    context = {
        "job": job,
        "agent": agent,
        "conditions": conditions_of(tx, [job]),
        "is_spent": needs_a_new_time(job, tx.now_ms),
        "note": note and tx.cipher.unseal(note),
        "watched": job.watch and _watched(tx, job.watch),
        "status": status,
        "cursor": cursor,
        "past": run_log.first_page(runs, RUNS_SHOWN),
        "chart": chart.draw(punctuality.of_jobs(tx, [job]), labels.zone(job)),
        "spend": spend.chart_of_job(tx, job),
        "may_change": may_change,
    }
    return Page("schedule.html", context)


@pages.post("/jobs/{job_id}/pause", back=show_schedule)
def pause(tx: Transaction, visit: Visit) -> Redirect:
    controls.pause(tx, visit.visitor, visit.path["job_id"])
    return _back(visit, "Paused. No occurrence fires until you resume it.")


@pages.post("/jobs/{job_id}/resume", back=show_schedule)
def resume(tx: Transaction, visit: Visit) -> Redirect:
    controls.resume(tx, visit.visitor, visit.path["job_id"])
    return _back(visit, "Resumed.")


@pages.post("/jobs/{job_id}/run", back=show_schedule)
def run_now(tx: Transaction, visit: Visit) -> Redirect:
    controls.run_now(tx, visit.visitor, visit.path["job_id"])
    return _back(visit, "A run has started. Reload to see how it ends.")


def _back(visit: Visit, notice: str) -> Redirect:
    return Redirect(f"/jobs/{visit.path['job_id']}", notice)


def _watched(tx: Transaction, watch: Watch) -> str:
    if watch.url:  # A private feed has its secret in its path or its query.
        return f"{parse_url(tx.cipher.unseal(watch.url)).origin}/***"
    return watch.target or watch.operation_id
