"""Runs a job's past occurrences, oldest first and one at a time, each under its own delivery id.

What is still to run is part of the job, so it survives a restart. The job's other runs go first.
"""

from bisect import bisect_left
from typing import NamedTuple

from msgspec.structs import replace

from agentcron.core.base.errors import invalid, invalid_state
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, format_instant
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.events import RunEnded
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.pacing import spend_budget
from agentcron.core.jobs.progress import Backfill, Progress
from agentcron.core.jobs.runs import Run
from agentcron.core.management import requested_runs, run_log
from agentcron.core.schedules.schedule import Once, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.storage.transaction import Transaction

MAX_OCCURRENCES = 1000
STOPPED = "backfill_stopped"


class Plan(NamedTuple):
    waiting_ms: list[int]
    skipped: int
    """Occurrences that have succeeded, or are on their way."""


def plan(tx: Transaction, job: Job, since_ms: int, until_ms: int) -> Plan:
    """What a backfill from `since_ms` to `until_ms`, both included, would run."""
    _check_job(job)
    if until_ms < since_ms:
        raise invalid("until", "A backfill's end must not come before its start.")
    # An occurrence that the timetable still owes is for the timetable to send.
    until_ms = min(until_ms, tx.now_ms, (job.progress.next_run_at_ms or until_ms + 1) - 1)
    instants_ms = _occurrences_ms(job, since_ms, until_ms)
    _check_remembered(tx, job, instants_ms)
    done_ms = _done_ms(tx, job, instants_ms)
    waiting_ms = [at_ms for at_ms in instants_ms if at_ms not in done_ms]
    return Plan(waiting_ms, len(instants_ms) - len(waiting_ms))


def start(tx: Transaction, job: Job, planned: Plan) -> None:
    if planned.waiting_ms:
        earlier = job.progress.backfill
        job.progress.backfill = Backfill(
            waiting_ms=[*planned.waiting_ms],
            total=len(planned.waiting_ms),
            due_at_ms=tx.now_ms,
            first_started_at_ms=earlier.first_started_at_ms if earlier else tx.now_ms,
        )
        save_job(tx, job)


def stop(tx: Transaction, job: Job) -> None:
    """Drop what is still to run. An attempt in flight finishes, and is not retried."""
    if (backfill := job.progress.backfill) and backfill.is_under_way:
        backfill.stop(STOPPED)
        for run in job.open_runs:
            if run.id == backfill.run_id:
                lifecycle.overtake(tx, job, run, "cancelled", STOPPED)
        save_job(tx, job)


def advance(tx: Transaction, job: Job) -> None:
    """Open the run of the next occurrence, if it is its turn. A spent cap then holds that run."""
    backfill = job.progress.backfill
    if not (backfill and backfill.waiting_ms) or job.progress.runs:
        return
    if job.has_run_enough or job.watch:
        backfill.stop("watch_changed" if job.watch else lifecycle.MAX_RUNS_REACHED)
    elif wait_ms := job.budget_wait_ms(tx.now_ms):
        backfill.due_at_ms = tx.now_ms + min(wait_ms, MINUTE_MS)  # The budget may be raised.
    else:
        _open_next(tx, job, backfill)


def note_ended(tx: Transaction, event: RunEnded) -> None:
    job, run = event
    if backfill := job.progress.backfill:
        backfill.due_at_ms = tx.now_ms
        if run.id == backfill.run_id:
            backfill.run_id = None
            backfill.succeeded += run.status == "succeeded"
            backfill.failed += run.status == "failed"


def _open_next(tx: Transaction, job: Job, backfill: Backfill) -> None:
    at_ms = backfill.waiting_ms.pop(0)
    logged = run_log.newest_first(tx, job, since_ms=at_ms, until_ms=at_ms)
    run: Run | None = next((it for it in logged if it.occurrence_id), None)
    if run is None:
        run = start_run(tx, job, None, at_ms, "catchup", missed_count=1)
        requested_runs.set_due(run, tx.now_ms)
        lifecycle.apply_run_limit(tx, job)
    elif run.status == "succeeded":  # Someone has sent it again since the backfill began.
        backfill.succeeded += 1
        return
    elif run.attempts_used >= requested_runs.MAX_ATTEMPTS:
        backfill.failed += 1
        return
    else:
        # Its own run is sent again. Beside a second one, a later retry of it would pay twice.
        if run.number:
            per_day = job.spec.options.max_runs_per_day
            spend_budget(job.progress.budget_spent_at_ms, per_day, tx.now_ms)
        run.check, run.missed_count = None, min(run.missed_count, 1)
        requested_runs.reopen(tx, job, run, tx.now_ms)
    run.is_requested, backfill.run_id = True, run.id


def _check_job(job: Job) -> None:
    if isinstance(job.spec.schedule, Once):
        raise invalid_state("A one-time job has no past occurrences. Run it, or retry its run.")
    if job.watch:
        raise invalid_state("A watch cannot see the past. Its next check sends all that is new.")
    if job.has_run_enough:
        raise invalid_state("The job has made its max_runs. Raise that first.")
    if job.progress.backfill and job.progress.backfill.is_under_way:
        raise invalid_state("The job has a backfill under way. Let it end, or stop it.")


def _timetable(job: Job) -> Schedule | Timing:
    return replace(job, progress=Progress()).timing  # As no reply has steered it.


def _done_ms(tx: Transaction, job: Job, instants_ms: list[int]) -> set[int]:
    """The instants whose runs have succeeded or are open.

    A run from before the schedule or its jitter was edited stands for the nearest occurrence.
    """
    if not instants_ms:
        return set()
    timing, first_ms, last_ms = _timetable(job), instants_ms[0], instants_ms[-1]
    since_ms = first_ms - ((timing.next_after(first_ms) or first_ms) - first_ms) // 2
    until_ms = last_ms + ((timing.next_after(last_ms) or last_ms) - last_ms) // 2
    done_ms = set()
    for run in run_log.newest_first(tx, job, since_ms=since_ms, until_ms=until_ms):
        if run.occurrence_id and run.status in ("succeeded", "pending"):
            at_ms = run.scheduled_at_ms
            is_on_timetable = timing.next_after(at_ms - 1) == at_ms
            done_ms.add(at_ms if is_on_timetable else _nearest_ms(instants_ms, at_ms))
    return done_ms


def _nearest_ms(instants_ms: list[int], at_ms: int) -> int:
    place = bisect_left(instants_ms, at_ms)
    return min(instants_ms[max(0, place - 1) : place + 1], key=lambda it: abs(it - at_ms))


def _occurrences_ms(job: Job, since_ms: int, until_ms: int) -> list[int]:
    timing = _timetable(job)
    found: list[int] = []
    at_ms = timing.next_after(since_ms - 1)
    while at_ms is not None and at_ms <= until_ms:
        if len(found) == MAX_OCCURRENCES:
            raise invalid(
                "until",
                f"A backfill covers {MAX_OCCURRENCES:,} occurrences at most. End this one at "
                f"{format_instant(found[-1])}, and then start another.",
            )
        found.append(at_ms)
        at_ms = timing.next_after(at_ms)
    return found


def _check_remembered(tx: Transaction, job: Job, instants_ms: list[int]) -> None:
    """Refuse an occurrence that may have succeeded in a run which has left the log."""
    if not job.progress.run_count:
        return
    days, earlier = job.progress.shortest_retention_days, job.progress.backfill
    kept_from_ms = tx.now_ms - days * DAY_MS
    is_backfill_forgotten = earlier is not None and earlier.first_started_at_ms <= kept_from_ms
    ran_from_ms = 0 if is_backfill_forgotten else job.created_at_ms
    if any(ran_from_ms <= at_ms <= kept_from_ms for at_ms in instants_ms):
        raise invalid(
            "since",
            f"Its runs have been kept for {days} days, so an older occurrence may have succeeded "
            f"already. Start the backfill after {format_instant(kept_from_ms)}.",
        )
