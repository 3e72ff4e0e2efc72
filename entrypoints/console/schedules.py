"""The page of a job or of an agent's schedule, its controls, and its runs."""

from agentcron.core.agents.schedules import needs_a_new_time
from agentcron.core.console import controls, outlook, punctuality, run_tabs
from agentcron.core.jobs.job import Job
from agentcron.core.listing.lists import conditions_of
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import chart, job_facts, labels, spend
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit
from agentcron.entrypoints.shapes.formats import clock, day

RUNS_SHOWN = 12

pages = Pages()


@pages.get("/jobs/{job_id}")
def show_schedule(tx: Transaction, visit: Visit) -> Page:
    job, agent = visit.visitor.job(tx, visit.path["job_id"])
    status, cursor = visit.query.text("status"), visit.query.text("cursor") or None
    past = run_log.first_page(run_tabs.runs_under(tx, job, status, cursor), RUNS_SHOWN)
    may_change = controls.is_set_up(job) and visit.visitor.may_change(tx, agent)
    # Only the receiver gets the note, so it is shown only to those who could choose the receiver.
    steering = job.progress.steering if job.spec.options.steerable else None
    note = steering.note if steering and may_change else None
    context = {
        "job": job,
        "agent": agent,
        "conditions": conditions_of(tx, [job]),
        "is_spent": needs_a_new_time(job, tx.now_ms),
        "note": note and tx.cipher.unseal(note),
        "watched": job.watch and job_facts.watched(tx, job.watch, agent),
        "caps": job_facts.caps_of(tx, job),
        "has_worker": outlook.has_worker(tx),
        "tabs": run_tabs.tabs_of(job),
        "status": status,
        "cursor": cursor,
        "past": past,
        "results": job_facts.results_of(tx, job, past.runs),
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
    job, lapsed_at_ms = controls.resume(tx, visit.visitor, visit.path["job_id"])
    notice = labels.switched_on("Resumed", outlook.job_hindrance(tx, job))
    if lapsed_at_ms:
        when = _when(job, lapsed_at_ms)
        notice += f" The run that a reply chose for {when} fell in the pause, and is not made up."
    return _back(visit, notice)


@pages.post("/jobs/{job_id}/run", back=show_schedule)
def run_now(tx: Transaction, visit: Visit) -> Redirect:
    controls.run_now(tx, visit.visitor, visit.path["job_id"])
    if not outlook.has_worker(tx):
        return _back(visit, "The run is queued, but cannot start until a worker is running.")
    return _back(visit, "A run has started. Reload to see how it ends.")


def _back(visit: Visit, notice: str) -> Redirect:
    return Redirect(f"/jobs/{visit.path['job_id']}", notice)


def _when(job: Job, at_ms: int) -> str:
    return f"{day(at_ms, labels.zone(job))}, {clock(at_ms, labels.zone(job))}"
