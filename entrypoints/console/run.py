"""A run's page."""

from agentcron.core.jobs.results import find_result
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Visit

pages = Pages()


@pages.get("/jobs/{job_id}/runs/{run_id}")
def show_run(tx: Transaction, visit: Visit) -> Page:
    job, agent = visit.visitor.job(tx, visit.path["job_id"])
    run = run_log.find_run(tx, job, visit.path["run_id"])
    result = find_result(tx, job.id, run.id) if run.has_result else None
    return Page("run.html", {"job": job, "agent": agent, "run": run, "result": result})
