"""The runs of all jobs, and sending again those that match a filter."""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import urlencode

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.console import outlook, run_controls
from agentcron.core.console.activity import MOST_RESENT, Activity
from agentcron.core.console.hand_ons import hand_ons_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.results import NO_USAGE, RESULTS, Usage, find_result
from agentcron.core.jobs.runs import Run
from agentcron.core.listing.paging import Found
from agentcron.core.management.requested_runs import RESENDABLE
from agentcron.core.management.resending import Chosen
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import labels
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit
from agentcron.entrypoints.console.paging import position_in
from agentcron.entrypoints.console.run_filters import OUTCOMES, PERIODS, Typed
from agentcron.entrypoints.shapes.formats import counted

EXCERPT_CHARACTERS = 300
EXCERPT_LINES = 4

pages = Pages()


class Row(NamedTuple):
    job: Job
    run: Run
    excerpt: str
    usage: Usage
    not_handed_to: list[str]


@pages.get("/runs")
def show_runs(tx: Transaction, visit: Visit) -> Page:
    typed = Typed.read(visit.query)
    form = {"typed": typed, "periods": PERIODS, "outcomes": OUTCOMES}
    try:
        return Page("runs.html", form | _listing(tx, visit, typed))
    except Refusal as refusal:
        if refusal.code == "not_found":
            raise
        return Page("runs.html", {**form, "found": None, "problem": refusal}, 400)


@pages.get("/runs/retry")
def ask_to_resend(tx: Transaction, visit: Visit) -> Page:
    """The form names each run, so that one which fails after it is shown is not sent unasked."""
    typed = Typed.read(visit.query)
    found = Activity(tx, visit.engine.store, visit.visitor, typed.as_filter(tx.now_ms)).resendable()
    jobs = {job.id: job for job, _ in found.items}
    counts = Counter(job.id for job, _ in found.items)
    context = {
        "typed": typed,
        "found": found,
        "jobs": [(jobs[job_id], count) for job_id, count in counts.most_common()],
        "agent_names": labels.agent_names(tx, jobs.values()),
    }
    return Page("resend.html", context)


@pages.post("/runs/retry")
def resend_all(tx: Transaction, visit: Visit) -> Redirect:
    chosen = [_chosen(text) for text in visit.form.texts("run")]
    if len(chosen) > MOST_RESENT:
        raise invalid("run", f"Send at most {MOST_RESENT} runs again at a time.")
    sent, skipped = run_controls.resend_all(visit.engine, visit.visitor, chosen)
    notice = f"Sending {counted(sent, 'run')} again, oldest first."
    if skipped:
        notice += f" {skipped:,} had been sent already, or no longer can be."
    return Redirect(f"/runs?{urlencode(Typed.read(visit.query).pairs(outcome=''))}", notice)


def _chosen(text: str) -> Chosen:
    match text.split("."):
        case [job_id, run_id, made] if (
            is_id("job", job_id) and is_id("run", run_id) and re.fullmatch("[0-9]{1,9}", made)
        ):
            return Chosen(run_id, job_id, int(made))
    raise invalid("run", "That is not a run. Open the page again.")


def _listing(tx: Transaction, visit: Visit, typed: Typed) -> dict[str, Any]:
    activity = Activity(tx, visit.engine.store, visit.visitor, typed.as_filter(tx.now_ms))
    position = position_in(visit.query)
    pairs, next_cursor, previous_cursor = activity.page(position)
    tx.prefetch(RESULTS.key(run.id, job.id) for job, run in pairs if run.has_result)
    tx.prefetch(JOBS.key(job_id) for _, run in pairs for job_id in run.hand_on_ids)
    by_outcome, is_whole = activity.counts()
    return {
        "found": Found([_row(tx, *pair) for pair in pairs], next_cursor, previous_cursor),
        "position": position,
        "has_worker": outlook.has_worker(tx),
        "in_zone": typed.checked_zone(),
        "counts": {key: sum(by_outcome[it] for it in some) for key, (_, some) in OUTCOMES.items()},
        "are_counts_whole": is_whole,
        "has_every_job": activity.has_every_job,
        "may_resend": any(by_outcome[status] for status in RESENDABLE)
        and visit.visitor.may_change(tx, None),
        "agent_names": labels.agent_names(tx, (job for job, _ in pairs)),
        "only_job": visit.visitor.job(tx, typed.job)[0] if typed.job else None,
    }


def _row(tx: Transaction, job: Job, run: Run) -> Row:
    text, usage = "", NO_USAGE
    if run.has_result and (result := find_result(tx, job.id, run.id)):
        text, usage = "" if run.has_earlier_result else labels.gist(result), result.usage
    elif replies := [it.response_excerpt for it in run.attempts if it.response_excerpt]:
        text = unseal_text(tx, replies[-1])
    lost = [it.job.target.name or "" for it in hand_ons_of(tx, run) if it.has_failed]
    return Row(job, run, _excerpt(text), usage, lost)


def _excerpt(text: str) -> str:
    text = text.strip()
    start = "\n".join(text[:EXCERPT_CHARACTERS].split("\n")[:EXCERPT_LINES])
    return text if start == text else f"{start.rstrip()}…"
