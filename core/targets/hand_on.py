"""Hands a run's result to the job's `then` target, or its failure to its `on_failure` target.

Each hand-on is a one-time job of its own, committed with the end of the run that caused it. So it
survives a crash, and is retried and logged like any other run.
"""

from typing import Literal

from agentcron.core.base.instants import DAY_MS, format_instant
from agentcron.core.jobs import caps, lifecycle
from agentcron.core.jobs.causes import HAND_ON_PREFIX, explain
from agentcron.core.jobs.events import RunEnded, RunSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.ownership import Origin
from agentcron.core.jobs.results import find_result, shortened
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.spec import Spec
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings, find_target, wake_once
from agentcron.core.targets.spending import hold_on

_NOTHING_TO_SAY = ("", "NO_REPLY", "[SILENT]", "HEARTBEAT_OK")
_QUOTED_BYTES = 1000


def hand_on(tx: Transaction, event: RunEnded) -> None:
    job, run = event
    if run.status == "succeeded" and not job.spec.then:
        job.failures.hand_on = None  # No later hand-on would clear it.
    if job.spec.then and run.status == "succeeded" and run.has_result:
        result = find_result(tx, job.id, run.id)
        if result and result.text.strip() not in _NOTHING_TO_SAY:
            run.hand_on_ids.append(_start(tx, job, run.id, "then", job.spec.then))
    elif job.spec.on_failure and (cause := _failure_of(job, run)):
        result = find_result(tx, job.id, run.id) if run.has_result else None
        quoted = shortened((result.text or result.stderr).strip(), _QUOTED_BYTES) if result else ""
        if run.check and run.check.problem:
            quoted = f"{run.check.problem}\n{quoted}"
        run.hand_on_ids += _tell_of_failure(tx, job, run, cause, quoted)


def note_hand_on(tx: Transaction, event: RunSaved) -> None:
    """Show on a job whether its results are getting through to their next target."""
    origin, run = event.job.origin, event.run
    if origin is None or not origin.job_id:
        return
    # The job's own cap shows in its condition, but that of the next target would not.
    is_held = run.status == "pending" and (run.held_by or "").startswith(caps.OF_TARGET_PREFIX)
    if not (run.status != "pending" or run.is_retrying or is_held):
        return
    job = tx.get(JOBS, origin.job_id)
    if job is None or job.status == "deleted":
        return
    before, cause = job.failures.hand_on, (is_held and run.held_by) or run.last_error or run.status
    if run.status != "succeeded":
        job.failures.hand_on = before[0] if before else tx.now_ms, cause
    elif origin.purpose == "then" or not job.spec.then:  # To tell of a lost result cures nothing.
        job.failures.hand_on = None
    is_lost = run.status == "failed" and origin.purpose == "then"
    is_told = is_lost and _tell_of_failure(tx, job, run, HAND_ON_PREFIX + cause, "")
    if is_told or job.failures.hand_on != before:
        save_job(tx, job)


def tell_of_cap(tx: Transaction, event: RunSaved) -> None:
    """Tell `on_failure` that a cap holds a run back: once a day, or again if the cap is changed."""
    held, run = event
    if (run.held_by if run.status == "pending" else run.final_reason) not in caps.CAUSES:
        return
    origin = held.origin
    job = tx.get(JOBS, origin.job_id) if origin and origin.purpose == "then" else held
    if job is None or job.status == "deleted" or not job.spec.on_failure:
        return
    hold, told = hold_on(tx, held), job.failures.told_of_cap
    if hold is None or (told and told[1] == hold.limit and abs(tx.now_ms - told[0]) < DAY_MS):
        return
    job.failures.told_of_cap = tx.now_ms, hold.limit
    what = "runs" if job is held else "results"
    text = (
        f"The {what} of {_name_of(job)} are held back from {held.target.name} ({hold.cause}). "
        f"{hold.sentence}"
    )
    run.hand_on_ids.append(_start(tx, job, run.id, "on_failure", job.spec.on_failure, text))
    if job is not held:
        save_job(tx, job)


def _failure_of(job: Job, run: Run) -> str | None:
    if run.status == "missed":
        return run.final_reason if lifecycle.is_a_loss(job, run.final_reason or "") else None
    if run.check and run.check.result == "failed":
        return run.final_reason
    # A superseded run that had no error was only replaced, as in an inbox.
    return run.last_error if run.status in ("failed", "superseded") else None


def _tell_of_failure(tx: Transaction, job: Job, run: Run, cause: str, quoted: str) -> list[str]:
    """Tell the `on_failure` target, at most once a day. Returns the hand-on's id, if it did."""
    told_at_ms = job.failures.told_at_ms
    if not job.spec.on_failure or (told_at_ms and abs(tx.now_ms - told_at_ms) < DAY_MS):
        return []
    job.failures.told_at_ms = tx.now_ms
    what = "was missed" if run.status == "missed" else "failed"
    text = (
        f"The run of {_name_of(job)} at {format_instant(run.scheduled_at_ms)} {what} ({cause}). "
        f"{explain(cause)}.\n\n{quoted}"
    )
    return [_start(tx, job, run.id, "on_failure", job.spec.on_failure, text.strip())]


def _start(
    tx: Transaction,
    parent: Job,
    run_id: str,
    purpose: Literal["then", "on_failure"],
    target_name: str,
    prompt: str = "",
) -> str:
    target = find_target(tx, target_name)
    spec = Spec(
        name=_name_of(parent),
        schedule=Once(tx.now_ms),
        settings=default_settings(target.kind if target else ""),
        payload=parent.spec.payload,
        prompt=seal_text(tx, prompt),
        caps=parent.spec.caps,
    )
    origin = Origin(purpose, parent.id, run_id)
    return wake_once(tx, target_name, spec, origin, parent.access.member_id).id


def _name_of(job: Job) -> str:
    return job.spec.name or job.key or job.id
