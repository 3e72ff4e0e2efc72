"""A run's page, and stopping the run or sending it again."""

from typing import NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.console import outlook, run_controls
from agentcron.core.console.hand_ons import hand_ons_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import Answer, find_result
from agentcron.core.jobs.runs import Run
from agentcron.core.management import run_log
from agentcron.core.management.requested_runs import RESENDABLE
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.told_changes import find_change
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

pages = Pages()


class ShownHandOn(NamedTuple):
    job: Job
    run: Run | None
    message: str
    """What a failure's target was told. The other kind is given the result."""
    result: Answer | None


@pages.get("/jobs/{job_id}/runs/{run_id}")
def show_run(tx: Transaction, visit: Visit) -> Page:
    job, agent = visit.visitor.job(tx, visit.path["job_id"])
    run = run_log.find_run(tx, job, visit.path["run_id"])
    may_change = visit.visitor.may_change(tx, agent)
    is_lost = may_change and run.status in RESENDABLE
    obstacle = _obstacle_to_resending(tx, job, run) if is_lost else ""
    context = {
        "job": job,
        "agent": agent,
        "run": run,
        "result": _result(tx, job, run),
        "change": find_change(tx, job, run),
        "hand_ons": [_hand_on(tx, *each) for each in hand_ons_of(tx, run)],
        "has_worker": outlook.has_worker(tx),
        "may_stop": may_change and run.status == "pending",
        "may_resend": is_lost and not obstacle,
        "obstacle": obstacle,
    }
    return Page("run.html", context)


@pages.post("/jobs/{job_id}/runs/{run_id}/stop", back=show_run)
def stop(tx: Transaction, visit: Visit) -> Redirect:
    run_controls.stop(tx, visit.visitor, visit.path["job_id"], visit.path["run_id"])
    return _back(
        visit,
        "Stopped. A command ends within seconds. An agent that was sent a request may still "
        "finish its work, but its answer is ignored.",
    )


@pages.post("/jobs/{job_id}/runs/{run_id}/retry", back=show_run)
def resend(tx: Transaction, visit: Visit) -> Redirect:
    run_controls.resend(tx, visit.visitor, visit.path["job_id"], visit.path["run_id"])
    return _back(visit, "It will be sent again. Reload to see how it ends.")


def _back(visit: Visit, notice: str) -> Redirect:
    return Redirect(f"/jobs/{visit.path['job_id']}/runs/{visit.path['run_id']}", notice)


def _obstacle_to_resending(tx: Transaction, job: Job, run: Run) -> str:
    try:
        run_controls.check_resendable(tx, job, run)
    except Refusal as refusal:
        return refusal.message
    return ""


def _result(tx: Transaction, job: Job, run: Run | None) -> Answer | None:
    return find_result(tx, job.id, run.id) if run and run.has_result else None


def _hand_on(tx: Transaction, job: Job, run: Run | None) -> ShownHandOn:
    return ShownHandOn(job, run, unseal_text(tx, job.spec.prompt), _result(tx, job, run))
