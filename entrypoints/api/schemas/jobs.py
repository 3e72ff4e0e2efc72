"""Requests of the Jobs API. The ranges and defaults are the core's."""

from collections.abc import Mapping
from typing import Any, get_args

from agentcron.core.jobs import credentials, history
from agentcron.core.jobs.endpoints import OutgoingAuth
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.registration import JobSpec
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.jobs.settings import RANGES, CatchupPolicy, DeliverySettings, encode_payload
from agentcron.core.jobs.verification import Mode
from agentcron.core.schedules.parsing import MAX_INTERVAL_SEC, MIN_INTERVAL_SEC, parse_schedule
from agentcron.core.schedules.schedule import Dialect
from agentcron.core.stats.summary import DEFAULT_WINDOW, WINDOWS_MS
from agentcron.entrypoints.api.schemas.fields import (
    Choice,
    Digits,
    Flag,
    Nested,
    Object,
    Schema,
    Text,
    Whole,
)

PREVIEW_COUNTS = range(1, 100 + 1)
DEFAULT_PREVIEW_COUNT = 5

_DEFAULTS = DeliverySettings()
_SCHEDULE_DOC = "Exactly one of cron (with timezone), interval_sec and run_at."
_BODY_SIGNATURE_DOC = "Also sign inside the body, for receivers that never see headers."


def _setting(name: str, doc: str) -> Whole:
    return Whole(RANGES[name], doc=f"{doc} Default {getattr(_DEFAULTS, name)}.")


def _max_runs() -> Whole:
    return Whole(RANGES["max_runs"], allow_none=True, doc="Stop after this many runs; null: never.")


class ScheduleInput(Schema):
    cron = Text(200, doc="Five fields, or @hourly, @daily and the like.")
    timezone = Text(64, doc="IANA zone of cron. Default UTC.")
    interval_sec = Whole(range(MIN_INTERVAL_SEC, MAX_INTERVAL_SEC + 1))
    run_at = Text(64, doc="Once, at this ISO 8601 time, with Z or an offset.")


class OutgoingAuthInput(Schema):
    header = Text(64, load_default="Authorization", doc="Authorization or an X-… name.")
    value = Text(4096, required=True, doc="Never shown again.")


class JobInput(Schema):
    """What a job is, wherever its triggers go."""

    name = Text(200, shortest=0, allow_none=True, doc="A label for you.")
    schedule = Nested(ScheduleInput, required=True, doc=_SCHEDULE_DOC)
    payload = Object(doc="Sent in every trigger. Up to 8 KB.")
    max_runs = _max_runs()
    catchup_policy = Choice(get_args(CatchupPolicy), doc="After downtime. Default run_once.")
    catchup_window_sec = _setting("catchup_window_sec", "Older occurrences are not caught up.")
    retry_max_attempts = _setting("retry_max_attempts", "The first attempt included.")
    retry_base_sec = _setting("retry_base_sec", "The first wait, which then doubles.")
    retry_max_backoff_sec = _setting("retry_max_backoff_sec", "The longest wait.")
    timeout_ms = _setting("timeout_ms", "For one attempt.")
    outgoing_auth = Nested(OutgoingAuthInput, allow_none=True, doc="A header your webhook needs.")
    signature_in_body = Flag(doc=_BODY_SIGNATURE_DOC)


class CreateJob(JobInput):
    webhook_url = Text(2048, required=True, doc="A public https URL. It gets a challenge first.")
    verification_mode = Choice(get_args(Mode), load_default="echo", doc="Either way works.")


class ChallengeAnswer(Schema):
    challenge = Text(200, required=True, doc="From the url_verification request.")


class UpdateJob(Schema):
    signature_in_body = Flag(doc=_BODY_SIGNATURE_DOC)
    max_runs = _max_runs()


class RotateSecret(Schema):
    grace_sec = Whole(
        credentials.SECRET_GRACE_SEC,
        load_default=credentials.DEFAULT_SECRET_GRACE_SEC,
        doc="How long the old secret also signs.",
    )


class RotateToken(Schema):
    grace_sec = Whole(
        credentials.TOKEN_GRACE_SEC,
        load_default=credentials.DEFAULT_TOKEN_GRACE_SEC,
        doc="How long the old token still works.",
    )


class RunsQuery(Schema):
    since = Text(64, doc="Earliest scheduled_at, ISO 8601.")
    until = Text(64, doc="Latest scheduled_at, ISO 8601.")
    status = Choice(get_args(RunStatus))
    limit = Digits(history.PAGE_SIZES, load_default=history.DEFAULT_PAGE_SIZE)
    cursor = Text(64, doc="The next_cursor of the page before.")


class StatsQuery(Schema):
    window = Choice(WINDOWS_MS, load_default=DEFAULT_WINDOW)


class PreviewInput(Schema):
    schedule = Nested(ScheduleInput, required=True, doc=_SCHEDULE_DOC)
    after = Text(64, doc="ISO 8601. Default now.")
    count = Whole(PREVIEW_COUNTS, load_default=DEFAULT_PREVIEW_COUNT)
    dialect = Choice(get_args(Dialect), load_default="job", doc="named: for an agent's schedules.")


def job_spec(body: Mapping[str, Any], now_ms: int, current: Job | None = None) -> JobSpec:
    """From a loaded `JobInput`."""
    settings = {name: body[name] for name in DeliverySettings.__struct_fields__ if name in body}
    return JobSpec(
        schedule=parse_schedule(
            **body["schedule"], now_ms=now_ms, current=current.schedule if current else None
        ),
        settings=DeliverySettings(**settings),
        name=body.get("name"),
        payload_json=encode_payload(body.get("payload", {})),
    )


def outgoing_auth(body: Mapping[str, Any]) -> OutgoingAuth | None:
    return OutgoingAuth(**body["outgoing_auth"]) if body.get("outgoing_auth") else None
