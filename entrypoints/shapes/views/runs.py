"""Runs, their attempts, and statistics over them."""

from typing import NotRequired, TypedDict, cast, get_args

import msgspec

from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.results import Answer, find_result
from agentcron.core.jobs.runs import (
    ON_TIME_MS,
    Attempt,
    AttemptOutcome,
    Run,
    RunKind,
    RunStatus,
    SteeringResult,
)
from agentcron.core.jobs.watch_state import CheckResult
from agentcron.core.management.run_log import newest_first
from agentcron.core.stats.summary import WINDOWS_MS, Summary, Window
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views.common import LateCause, instant, late_cause


class RunCheck(TypedDict):
    result: CheckResult | None
    problem: str | None
    sent_at: str | None
    duration_ms: int | None
    status_code: int | None


class RunView(TypedDict):
    run_id: str
    run_number: int
    delivery_id: str
    kind: RunKind
    status: RunStatus
    scheduled_at: str
    first_sent_at: str | None
    first_delay_ms: int | None
    attempts: int
    missed_count: int
    final_at: str | None
    final_reason: str | None
    late_cause: LateCause
    check: NotRequired[RunCheck]


class RunsPage(TypedDict):
    job_id: str
    runs: list[RunView]
    next_cursor: str | None


class DeliveryView(TypedDict):
    attempt: int
    scheduled_at: str
    sent_at: str | None
    delay_ms: int | None
    duration_ms: int | None
    status_code: int | None
    outcome: AttemptOutcome
    error: str | None
    response_excerpt: str | None
    next_attempt_at: str | None
    late_cause: LateCause


class SteeringView(TypedDict):
    next_at: str | None
    postponed: bool
    stopped: bool
    note_saved: bool
    not_applied: str | None


class UsageView(TypedDict, total=False):
    input_tokens: int
    output_tokens: int
    cost_usd: float


class ResultView(TypedDict):
    text: str
    truncated: bool
    exit_code: NotRequired[int]
    stderr: NotRequired[str]
    usage: NotRequired[UsageView]


class HandOnView(TypedDict):
    purpose: str
    """`then` or `on_failure`."""
    target: str
    status: RunStatus
    attempts: int
    error: str | None


class RunDetail(RunView):
    result: NotRequired[ResultView]
    handed_on: NotRequired[list[HandOnView]]
    steering: NotRequired[SteeringView]
    job_id: str
    deliveries: list[DeliveryView]


class Delays(TypedDict):
    p50: int | None
    p95: int | None
    max: int | None
    samples: int


class Lateness(TypedDict):
    count: int
    host_pause: int
    missed_host_pause: int


Stats = TypedDict(
    "Stats",
    {
        "job_id": str,
        "window": Window,
        "from": str,
        "to": str,
        "runs": int,
        "by_status": dict[str, int],
        "success_rate": float | None,
        "on_time_rate": float | None,
        "on_time_threshold_ms": int,
        "first_delay_ms": Delays,
        "late": Lateness,
    },
)


def run_view(run: Run) -> RunView:
    view: RunView = {
        "run_id": run.id,
        "run_number": run.number,
        "delivery_id": run.delivery_id,
        "kind": run.kind,
        "status": run.status,
        "scheduled_at": format_instant(run.scheduled_at_ms),
        "first_sent_at": instant(run.first_sent.sent_at_ms if run.first_sent else None),
        "first_delay_ms": run.first_delay_ms,
        "attempts": run.attempts_made,
        "missed_count": run.missed_count,
        "final_at": instant(run.final_at_ms),
        "final_reason": run.final_reason,
        "late_cause": late_cause(run.after_host_pause),
    }
    if check := run.check:
        view["check"] = {
            "result": check.result,
            "problem": check.problem,
            "sent_at": instant(check.sent_at_ms),
            "duration_ms": check.duration_ms,
            "status_code": check.status_code,
        }
    return view


def run_detail(tx: Transaction, job_id: str, run: Run) -> RunDetail:
    following = [*run.attempts[1:], None]
    deliveries = [
        _delivery(tx, index + 1, attempt, following[index])
        for index, attempt in enumerate(run.attempts)
    ]
    detail = cast("RunDetail", {"job_id": job_id, **run_view(run), "deliveries": deliveries})
    if run.steering:
        detail["steering"] = steering_view(run.steering)
    if run.has_result and (answer := find_result(tx, job_id, run.id)):
        detail["result"] = result_view(answer)
    if run.hand_on_ids:
        detail["handed_on"] = [_hand_on(tx, job) for job in tx.peek(JOBS, run.hand_on_ids)]
    return detail


def result_view(answer: Answer) -> ResultView:
    view: ResultView = {"text": answer.text, "truncated": answer.truncated}
    if answer.exit_code is not None:
        view["exit_code"] = answer.exit_code
    if answer.stderr:
        view["stderr"] = answer.stderr
    if usage := msgspec.to_builtins(answer.usage):
        view["usage"] = usage
    return view


def _hand_on(tx: Transaction, job: Job) -> HandOnView:
    assert job.origin
    run = next(newest_first(tx, job), None)
    return {
        "purpose": job.origin.purpose,
        "target": job.target.name or "",
        "status": run.status if run else "pending",
        "attempts": run.attempts_made if run else 0,
        "error": run.last_error if run and run.status != "succeeded" else None,
    }


def steering_view(result: SteeringResult) -> SteeringView:
    """What a run's directive did.

    `postponed` says that next_at is later than was asked, to keep the 60 s spacing.
    """
    return {
        "next_at": instant(result.next_at_ms),
        "postponed": result.postponed,
        "stopped": result.stopped,
        "note_saved": result.note_saved,
        "not_applied": result.not_applied,
    }


def stats(job_id: str, summary: Summary, window: Window, now_ms: int) -> Stats:
    return {
        "job_id": job_id,
        "window": window,
        "from": format_instant(now_ms - WINDOWS_MS[window]),
        "to": format_instant(now_ms),
        "runs": summary.runs,
        "by_status": {status: summary.by_status[status] for status in get_args(RunStatus)},
        "success_rate": summary.success_rate,
        "on_time_rate": summary.on_time_rate,
        "on_time_threshold_ms": ON_TIME_MS,
        "first_delay_ms": {
            "p50": summary.delay_percentile_ms(50),
            "p95": summary.delay_percentile_ms(95),
            "max": summary.delay_percentile_ms(100),
            "samples": summary.sent,
        },
        "late": {
            "count": summary.late,
            "host_pause": summary.late_after_pause,
            "missed_host_pause": summary.missed_in_pause,
        },
    }


def _delivery(
    tx: Transaction, number: int, attempt: Attempt, following: Attempt | None
) -> DeliveryView:
    return {
        "attempt": number,
        "scheduled_at": format_instant(attempt.due_at_ms),
        "sent_at": instant(attempt.sent_at_ms),
        "delay_ms": attempt.delay_ms,
        "duration_ms": attempt.duration_ms,
        "status_code": attempt.status_code,
        "outcome": attempt.outcome,
        "error": attempt.error,
        "response_excerpt": unseal_text(tx, attempt.response_excerpt) or None,
        "next_attempt_at": instant(following.due_at_ms if following else None),
        "late_cause": late_cause(attempt.after_host_pause),
    }
