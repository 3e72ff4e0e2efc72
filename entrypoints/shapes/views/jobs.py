"""A job, as its owner sees it."""

from typing import Any, Literal, NotRequired, TypedDict, cast

from agentcron.core.base import json_text
from agentcron.core.base.instants import format_instant
from agentcron.core.delivery.interfaces import Target, target_of
from agentcron.core.jobs.caps import cap_fields
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.credentials import Credential, Issued, live
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job, JobStatus
from agentcron.core.jobs.quiet_fields import quiet_fields
from agentcron.core.jobs.settings import RANGES, CatchupPolicy
from agentcron.core.jobs.spec import SessionMode
from agentcron.core.management.condition import Condition, State
from agentcron.core.management.watching import watch_fields
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.schedule import Cron, Interval, Once, Rule, Schedule, phrase_of
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views.backfills import BackfillView, backfill_view
from agentcron.entrypoints.shapes.views.common import instant
from agentcron.entrypoints.shapes.views.options import OptionsView, options_view
from agentcron.entrypoints.shapes.views.registration import (
    SHOWN_ONCE,
    ChallengeState,
    challenge_state,
)


class WebhookView(TypedDict):
    host: str
    url_masked: str


class ScheduleView(TypedDict, total=False):
    cron: str
    phrase: str
    rrule: str
    timezone: str
    interval_sec: int
    run_at: str


class OutgoingAuthView(TypedDict):
    header: str
    configured: bool


class CredentialView(TypedDict):
    prefix: str
    status: Literal["active", "retiring"]
    created_at: str
    expires_at: str | None


class CredentialsView(TypedDict):
    hmac_secrets: list[CredentialView]
    management_tokens: list[CredentialView]


class WebhookState(WebhookView):
    outgoing_auth: OutgoingAuthView | None
    verification: ChallengeState
    receiving: WebhookView | None


class JobWatchView(TypedDict, total=False):
    url: str
    target: str
    select: str


class AgentWorkView(TypedDict, total=False):
    """Each is shown only on a job that uses it."""

    target: str
    prompt: str
    labels: dict[str, str]
    timeout_sec: int
    session: SessionMode
    then: str
    on_failure: str
    watch: JobWatchView
    wakeups_saved: int
    backfill: BackfillView
    max_tokens_per_day: int
    max_cost_usd_per_day: float


class JobView(OptionsView, AgentWorkView):
    delivery: NotRequired[Literal["inbox"]]
    job_id: str
    name: str | None
    status: JobStatus
    status_reason: str | None
    webhook: WebhookView
    schedule: ScheduleView
    schedule_description: NotRequired[str]
    active_hours: NotRequired[str]
    skip_holidays: NotRequired[str]
    skip_dates: NotRequired[list[str]]
    payload: dict[str, Any]
    max_runs: int | None
    run_count: int
    next_run_at: str | None
    catchup_policy: CatchupPolicy
    catchup_window_sec: int
    retry_max_attempts: int
    retry_base_sec: int
    retry_max_backoff_sec: int
    retry_away_sec: NotRequired[int]
    timeout_ms: int
    consecutive_failures: int
    created_at: str
    updated_at: str
    verified_at: str | None
    outgoing_auth: OutgoingAuthView | None
    signature_in_body: bool
    credentials: CredentialsView


class ConditionView(TypedDict):
    state: State
    cause: str | None
    explanation: str | None
    since: str | None
    next_runs: list[str]
    retry_at: str | None
    room_at: NotRequired[str]


class DeletedJob(TypedDict):
    job_id: str
    status: Literal["deleted"]
    status_reason: str | None
    deleted_at: str


class PreviousCredential(TypedDict):
    prefix: str
    status: Literal["retiring", "revoked"]
    expires_at: str | None


class Rotation(TypedDict):
    job_id: str
    prefix: str
    previous: PreviousCredential | None
    notice: str


class RotatedSecret(Rotation):
    hmac_secret: str


class RotatedToken(Rotation):
    management_token: str


def job_view(tx: Transaction, job: Job) -> JobView:
    settings, endpoint = job.spec.settings, job.target.shown_endpoint
    verified = job.target.verification and (
        job.target.verification.superseded or job.target.verification
    )
    target = target_of(tx, job.target)
    view: JobView = {
        "job_id": job.id,
        "name": job.spec.name,
        "status": job.status,
        "status_reason": job.status_reason,
        "webhook": _webhook_view(target, endpoint),
        "schedule": schedule_view(job.spec.schedule),
        "payload": json_text.loads(job.spec.payload_json(tx)),
        "max_runs": settings.max_runs,
        "run_count": job.progress.run_count,
        "next_run_at": instant(job.progress.next_due_at_ms),
        "catchup_policy": settings.catchup_policy,
        "catchup_window_sec": settings.catchup_window_sec,
        "retry_max_attempts": settings.retry_max_attempts,
        "retry_base_sec": settings.retry_base_sec,
        "retry_max_backoff_sec": settings.retry_max_backoff_sec,
        "timeout_ms": settings.timeout_ms,
        "consecutive_failures": job.failures.in_a_row,
        "created_at": format_instant(job.created_at_ms),
        "updated_at": format_instant(job.updated_at_ms),
        "verified_at": instant(verified.verified_at_ms if verified else None),
        "outgoing_auth": outgoing_auth_view(endpoint),
        "signature_in_body": settings.signature_in_body,
        "credentials": {
            "hmac_secrets": [_credential(secret) for secret in live(job.target.secrets, tx.now_ms)],
            "management_tokens": [
                _credential(token) for token in live(job.access.tokens, tx.now_ms)
            ],
        },
    }
    view.update(options_view(job.spec.options))  # type: ignore[typeddict-item]
    view.update(_agent_work(tx, job))  # type: ignore[typeddict-item]
    if quiet := job.spec.options.quiet:
        view.update(quiet_fields(quiet))  # type: ignore[typeddict-item]
        if "interval_sec" in view["schedule"]:
            view["schedule"]["timezone"] = quiet.timezone
    if quiet or view["schedule"].keys() & {"phrase", "rrule"}:
        view["schedule_description"] = describe(job.spec.schedule, quiet)
    if settings.retry_away_sec:
        view["retry_away_sec"] = settings.retry_away_sec
    if target.delivery != "webhook":  # The usual one is left out.
        view["delivery"] = target.delivery
    return view


def condition_view(condition: Condition) -> ConditionView:
    view: ConditionView = {
        "state": condition.state,
        "cause": condition.cause,
        "explanation": condition.cause and explain(condition.cause),
        "since": instant(condition.since_ms),
        "next_runs": list(map(format_instant, condition.next_runs_ms)),
        "retry_at": instant(condition.retry_at_ms),
    }
    if condition.room_at_ms:
        view["room_at"] = format_instant(condition.room_at_ms)
    return view


def webhook_state(tx: Transaction, job: Job) -> WebhookState:
    """The latest URL asked for. `receiving` is the one that gets triggers meanwhile."""
    assert job.target.verification
    latest = job.target.verification.candidate or job.target.endpoint
    target = target_of(tx, job.target)
    receiver = target.receiver(job.target)
    return {
        **_webhook_view(target, latest),
        "outgoing_auth": outgoing_auth_view(latest),
        "verification": challenge_state(job.target.verification, tx.now_ms),
        "receiving": _webhook_view(target, receiver) if receiver else None,
    }


def _agent_work(tx: Transaction, job: Job) -> AgentWorkView:
    spec, timeout_ms = job.spec, job.spec.settings.timeout_ms
    has_own_timeout = job.target.name or timeout_ms not in RANGES["timeout_ms"]
    fields = {
        "target": job.target.name,
        "prompt": unseal_text(tx, spec.prompt),
        "labels": spec.labels,
        "timeout_sec": has_own_timeout and timeout_ms // 1000,
        "session": spec.session == "keep" and spec.session,
        "then": spec.then,
        "on_failure": spec.on_failure,
        **cap_fields(spec.caps),
        "backfill": job.progress.backfill and backfill_view(job.progress.backfill),
    }
    view = cast("AgentWorkView", {name: value for name, value in fields.items() if value})
    if watch := job.watch:
        view["watch"] = cast("JobWatchView", watch_fields(tx, watch))
        view["wakeups_saved"] = watch.wakeups_saved
    return view


def _webhook_view(target: Target, endpoint: Endpoint | None) -> WebhookView:
    if endpoint is None:
        return {"host": "", "url_masked": ""}
    return {"host": endpoint.host, "url_masked": target.masked_url(endpoint)}


def outgoing_auth_view(endpoint: Endpoint | None) -> OutgoingAuthView | None:
    if endpoint is None or endpoint.auth_header is None:
        return None
    return {"header": endpoint.auth_header, "configured": True}


def schedule_view(schedule: Schedule) -> ScheduleView:
    if phrase := phrase_of(schedule):
        return {"phrase": phrase.text, "timezone": phrase.timezone}
    if isinstance(schedule, Rule) and schedule.rrule:
        return {"rrule": schedule.rrule, "timezone": schedule.timezone}
    if isinstance(schedule, Cron):
        return {"cron": schedule.expression, "timezone": schedule.timezone}
    if isinstance(schedule, Interval):
        return {"interval_sec": schedule.interval_sec}
    return {"run_at": format_instant(schedule.run_at_ms)} if isinstance(schedule, Once) else {}


def deleted_job(job: Job) -> DeletedJob:
    return {
        "job_id": job.id,
        "status": "deleted",
        "status_reason": job.status_reason,
        "deleted_at": format_instant(job.updated_at_ms),
    }


def rotation(job: Job, issued: Issued, now_ms: int) -> Rotation:
    previous: PreviousCredential | None = None
    if issued.previous:
        previous = {
            "prefix": issued.previous.prefix,
            "status": "retiring" if live([issued.previous], now_ms) else "revoked",
            "expires_at": instant(issued.previous.expires_at_ms),
        }
    return {
        "job_id": job.id,
        "prefix": issued.current.prefix,
        "previous": previous,
        "notice": SHOWN_ONCE,
    }


def _credential(credential: Credential) -> CredentialView:
    return {
        "prefix": credential.prefix,
        "status": "active" if credential.expires_at_ms is None else "retiring",
        "created_at": format_instant(credential.created_at_ms),
        "expires_at": instant(credential.expires_at_ms),
    }
