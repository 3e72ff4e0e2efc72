"""An acknowledged write survives, and a stalled worker cannot overwrite its successor's result."""

import json

from tests.simulation.checks.job_story import Revision
from tests.simulation.history import Sent

_STATUSES_AFTER = {
    "create": ("active",),
    "pause": ("paused",),
    "resume": ("active", "completed"),
    "delete": ("deleted",),
}
_ANSWERED = ("succeeded", "retryable", "failed")


def acknowledged_writes_were_made(sim, stories):
    made = [id(revision.call) for story in stories for revision in story.revisions]
    for call in sim.history.calls:
        if not call.acknowledged <= (times := made.count(id(call))) <= 1:
            yield f"a {call.kind} at {call.now_ms} was written {times} times"


def acknowledged_writes_survive(sim, story):
    """Only the owner changes settings. A worker changes the status only to complete or on a 410."""
    settings, status, is_gone = {}, None, False
    for event in story.events:
        if isinstance(event, Sent):
            is_gone |= event.reply.status == 410
        if not isinstance(event, Revision):
            continue
        changes = event.call.details["settings"] if event.call else {}
        settings |= changes
        if not settings.items() <= event.job["spec"]["settings"].items():
            yield f"{event.process} undid an edit"
        allowed = [status]
        if event.kind in _STATUSES_AFTER and status != "deleted":
            allowed = _STATUSES_AFTER[event.kind]
        elif status == "completed" and "max_runs" in changes:
            allowed = ["active"]
        elif status == "active" and not event.call:
            allowed = ["active", "completed", *(["paused"] if is_gone else [])]
        if event.job["status"] not in allowed:
            yield f"{event.process} turned the job from {status} to {event.job['status']}"
        status = event.job["status"]
    stored = [json.loads(r.body) for r in sim.store.get([("jobs", story.job_id)]).values()]
    for run in (run for job in stored for run in job["progress"].get("runs", ())):
        run["attempts"][-1].setdefault("outcome", "scheduled")
    if stored != [story.revisions[-1].job]:
        yield "its last write is no longer in the store"


def nothing_is_dispatched_once_stopped(_sim, story):
    """An attempt committed before the stop may still leave. `committed_before_sent` bounds that."""
    stopped_by = None
    for revision in story.revisions:
        if revision.kind in ("pause", "delete"):
            stopped_by = revision.kind
        elif revision.kind == "resume":
            stopped_by = None
        if stopped_by and revision.started:
            yield f"{revision.process} started an attempt after a {stopped_by}"


def results_are_never_overwritten(_sim, story):
    runs, holders, sends = {}, {}, {}
    for event in story.events:
        if isinstance(event, Sent):
            sends[event.token] = event
        if not isinstance(event, Revision):
            continue
        written = {run["id"]: run for run in event.runs}
        for run_id, before in runs.items():
            after = written.get(run_id)
            if before["status"] != "pending":
                if after:
                    yield f"{event.process} rewrote {run_id}, which had ended"
            elif not after:
                yield f"{event.process} dropped the open {run_id}"
            elif before != after:
                *closed, last = before["attempts"]
                if after["attempts"][: len(closed)] != closed:
                    yield f"{event.process} rewrote a closed attempt of {run_id}"
                elif token := last.get("token"):
                    now = after["attempts"][len(closed)]
                    if fault := _bad_close(event, last, now, holders[token], sends.get(token)):
                        yield f"{event.process} {fault}, in {run_id}"
        runs |= written
        holders |= {run["attempts"][index]["token"]: event.process for run, index in event.started}


def _bad_close(revision, before, after, holder, sent):
    """What is wrong with this change to an attempt in flight, if anything."""
    if after == before:
        return None
    if after["outcome"] == "lost":
        is_overdue = revision.latest_clock_ms >= before["overdue_at_ms"]
        return None if is_overdue else "declared an attempt lost before its deadline"
    if revision.process != holder:
        return f"closed an attempt that {holder} holds"
    if after["outcome"] not in _ANSWERED:
        return "withdrew an attempt that had left" if sent else None
    if not sent or after.get("status_code") != sent.reply.status:
        return "recorded an answer that this attempt did not get"
    if (after["outcome"] == "succeeded") != (sent.reply.status == 200):
        return f"recorded a {sent.reply.status} as {after['outcome']}"
    return None
