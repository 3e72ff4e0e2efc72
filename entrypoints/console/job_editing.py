"""Creating, editing and deleting a job that a member or the operator owns."""

from contextlib import suppress

from agentcron.core.base.errors import Refusal
from agentcron.core.jobs.job import Job
from agentcron.core.management import managing, owning
from agentcron.core.management.own_targets import own_names
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import shared_targets
from agentcron.entrypoints.console import job_form, labels
from agentcron.entrypoints.console.pages import FORM_LIMIT_BYTES, Page, Pages, Redirect, Visit

# A browser sends a prompt's line break as six bytes.
_LIMIT_BYTES = 4 * FORM_LIMIT_BYTES

pages = Pages()


@pages.get("/jobs/new")
def show_new(tx: Transaction, visit: Visit) -> Page:
    return _form_page(tx, visit, _creator_id(visit), None)


@pages.post("/jobs/new", back=show_new, limit_bytes=_LIMIT_BYTES)
def create_job(tx: Transaction, visit: Visit) -> Page | Redirect:
    member_id = _creator_id(visit)
    job_form.next_times(tx, None, visit.form)
    if visit.form.text("preview"):
        return show_new(tx, visit)
    job = job_form.create(tx, member_id, visit.form)
    return Redirect(f"/jobs/{job.id}", "The job is created.")


@pages.get("/jobs/{job_id}/edit")
def show_edit(tx: Transaction, visit: Visit) -> Page:
    job = _editable(tx, visit)
    owning.require_started(job)
    return _form_page(tx, visit, job.access.member_id, job)


@pages.post("/jobs/{job_id}/edit", back=show_edit, limit_bytes=_LIMIT_BYTES)
def edit_job(tx: Transaction, visit: Visit) -> Page | Redirect:
    job = _editable(tx, visit)
    owning.require_started(job)
    if visit.form.text("preview"):
        scratch = visit.engine.begin(tx.now_ms)
        job_form.next_times(scratch, _editable(scratch, visit), visit.form)
        return show_edit(tx, visit)
    job_form.edit(tx, job, visit.form)
    return Redirect(f"/jobs/{job.id}", "Your changes are saved.")


@pages.get("/jobs/{job_id}/delete")
def show_delete(tx: Transaction, visit: Visit) -> Page:
    job = _editable(tx, visit)
    return Page("job_delete.html", {"job": job, "own_targets": sorted(own_names(job))})


@pages.post("/jobs/{job_id}/delete", back=show_delete)
def delete_job(tx: Transaction, visit: Visit) -> Redirect:
    job = _editable(tx, visit)
    managing.delete(tx, job)
    return Redirect("/jobs", f"{labels.title(job)} is deleted.")


def _creator_id(visit: Visit) -> str:
    if not (visit.visitor.may_create_jobs and visit.visitor.owner_id):
        raise Refusal("forbidden", "Your sign-in does not let you create a job.")
    return visit.visitor.owner_id


def _editable(tx: Transaction, visit: Visit) -> Job:
    job, _ = visit.visitor.job(tx, visit.path["job_id"], to_change=True)
    if job.status == "deleted":
        raise Refusal("not_found", "That job has been deleted.")
    if not visit.visitor.may_edit(job):
        raise Refusal(
            "forbidden",
            "Only a job that a member or the operator owns can be edited or deleted here, by its "
            "owner or the operator. Change this one where it was made.",
        )
    return job


def _form_page(tx: Transaction, visit: Visit, member_id: str | None, job: Job | None) -> Page:
    form, stored = visit.form, job_form.stored_values(tx, job) if job else {}
    marks = job_form.marks_of(tx, stored)
    times = None
    with suppress(Refusal):  # The form's own refusal says what is wrong with the schedule.
        scratch = visit.engine.begin(tx.now_ms)
        times = job_form.next_times(scratch, job and _editable(scratch, visit), form)
    context = {
        "job": job,
        "labels": job_form.LABELS,
        "values": job_form.typed_values(form) | ({} if form else stored),
        "stored": stored,
        "marks": marks,
        "shown": {name: form.text(f"shown_{name}") for name in marks} if form else marks,
        "conflict": job_form.CONFLICT,
        "targets": shared_targets(tx, member_id),
        "usual_zone": job_form.usual_zone(),
        "times": times,
    }
    return Page("job_form.html", context)
