"""Requests of the Jobs API. The ranges and defaults are the core's."""

from collections.abc import Mapping
from typing import Any, get_args

from marshmallow import ValidationError, validates_schema
from msgspec.structs import replace

from agentcron.core.base.errors import invalid
from agentcron.core.jobs import credentials
from agentcron.core.jobs.endpoints import OutgoingAuth
from agentcron.core.jobs.options import Delivery, Options
from agentcron.core.jobs.quiet_fields import read_when
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.jobs.settings import (
    DEFAULTS,
    JOBS_API_DEFAULTS,
    RANGES,
    TIMEOUT_SEC,
    CatchupPolicy,
    DeliverySettings,
    encode_payload,
    read_settings,
)
from agentcron.core.jobs.spec import MAX_LABELS, MAX_PROMPT_BYTES, SessionMode, Spec, seal_payload
from agentcron.core.jobs.verification import Mode
from agentcron.core.management import run_log
from agentcron.core.ports.cipher import Sealed
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import (
    DELAY_SEC,
    MAX_INTERVAL_SEC,
    MIN_INTERVAL_SEC,
)
from agentcron.core.schedules.phrase_words import MAX_PHRASE_LENGTH
from agentcron.core.schedules.rrule_text import MAX_RRULE_LENGTH
from agentcron.core.schedules.schedule import Dialect, Schedule
from agentcron.core.stats.summary import DEFAULT_WINDOW, WINDOWS_MS
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.schemas.fields import (
    Choice,
    Digits,
    Flag,
    Labels,
    Nested,
    Object,
    Schema,
    Text,
    Whole,
)
from agentcron.entrypoints.shapes.schemas.options import OptionsInput, QuietInput

_PLAIN_FIELDS = ("labels", "session", "then", "on_failure")
PREVIEW_COUNTS = range(1, 100 + 1)
DEFAULT_PREVIEW_COUNT = 5

_SCHEDULE_DOC = "Exactly one of cron, phrase, rrule, interval_sec, run_at and delay_sec."
URL_DOC = "https, and public unless the operator allows it. It gets a challenge."
_BODY_SIGNATURE_DOC = "Also sign in the body, for receivers without headers."
_ROUTE_ADVICE = {
    "webhook_url": "Use PUT /v1/jobs/{id}/webhook, or the tool move_webhook.",
    "status": "Pause or resume a job to change its status.",
}


def _setting(name: str, doc: str) -> Whole:
    return Whole(RANGES[name], doc=f"{doc} Default {getattr(JOBS_API_DEFAULTS, name)}.")


def _max_runs() -> Whole:
    return Whole(RANGES["max_runs"], allow_none=True, doc="Stop after this many runs.")


class ScheduleInput(Schema):
    cron = Text(200, doc="Five fields, or @daily and the like.")
    phrase = Text(MAX_PHRASE_LENGTH, doc="English, as in 'weekdays at 9am' or 'in 20 minutes'.")
    rrule = Text(MAX_RRULE_LENGTH, doc="An RFC 5545 rule, perhaps with DTSTART.")
    timezone = Text(64, doc="IANA zone. Default UTC for cron, phrase or rrule.")
    interval_sec = Whole(range(MIN_INTERVAL_SEC, MAX_INTERVAL_SEC + 1))
    run_at = Text(64, doc="Once, at this ISO 8601 time, with timezone or an offset.")
    delay_sec = Whole(DELAY_SEC, doc="Once, this long from now.")

    def advice_on(self, name: str) -> str | None:
        is_option = name in EditJob().load_fields and name != "schedule"
        return "It is a job's own field: put it beside schedule." if is_option else None


class OutgoingAuthInput(Schema):
    header = Text(64, load_default="Authorization", doc="Authorization or an X-… name.")
    value = Text(4096, required=True, doc="Never shown again.")


class AttemptSettings(OptionsInput):
    """What a job and a named schedule both take."""

    retry_max_attempts = _setting("retry_max_attempts", "The first attempt included.")
    retry_base_sec = _setting("retry_base_sec", "The first wait, which then doubles.")
    retry_max_backoff_sec = _setting("retry_max_backoff_sec", "The longest wait.")
    retry_away_sec = Whole(
        RANGES["retry_away_sec"], doc="How long to retry a receiver that is down."
    )
    timeout_ms = _setting("timeout_ms", "For one attempt.")
    signature_in_body = Flag(doc=_BODY_SIGNATURE_DOC)


class EditJob(AttemptSettings, QuietInput):
    name = Text(200, shortest=0, allow_none=True, doc="A label for you.")
    schedule = Nested(ScheduleInput, doc=_SCHEDULE_DOC)
    payload = Object(doc="Sent in every trigger. Up to 8 KB.")
    max_runs = _max_runs()
    catchup_policy = Choice(get_args(CatchupPolicy), doc="After downtime. Default run_once.")
    catchup_window_sec = Whole(
        RANGES["catchup_window_sec"],
        doc=f"Older occurrences are missed. Default {JOBS_API_DEFAULTS.catchup_window_sec}, or "
        f"{DEFAULTS.catchup_window_sec} for an inbox.",
    )
    outgoing_auth = Nested(OutgoingAuthInput, allow_none=True, doc="A header your webhook needs.")

    def advice_on(self, name: str) -> str | None:
        if name in ScheduleInput().load_fields:
            return "Put it inside schedule."
        return _ROUTE_ADVICE.get(name)


class JobInput(EditJob):
    """What a job is, wherever its triggers go."""

    schedule = Nested(ScheduleInput, required=True, doc=_SCHEDULE_DOC)


class JobWatchInput(Schema):
    url = Text(2048, doc="A public feed, page, JSON or text.")
    target = Text(100, doc="In place of url: a declared command or request.")
    select = Text(1024, shortest=0, doc="CSS for a page. A JSON Pointer or JMESPath for JSON.")


class AgentWork(Schema):
    """What a job can say when a key or the embedding program owns it."""

    prompt = Text(MAX_PROMPT_BYTES, shortest=0, allow_none=True, doc="Up to 32 KB, for the target.")
    labels = Labels(MAX_LABELS, doc="Pairs of strings by which to find the job.")
    timeout_sec = Whole(
        TIMEOUT_SEC, doc="For one attempt. Default 1800 for a command or a request."
    )
    session = Choice(get_args(SessionMode), doc="keep: continue one conversation from run to run.")
    then = Text(100, allow_none=True, doc="A target that gets each result.")
    on_failure = Text(100, allow_none=True, doc="A target that is told of a failure.")
    watch = Nested(JobWatchInput, allow_none=True, doc="Wake it only when this has changed.")


class OwnedJobInput(JobInput, AgentWork):
    pass


class CreateJob(JobInput):
    webhook_url = Text(2048, doc=f"Required, but for an inbox. {URL_DOC}")
    delivery = Choice(get_args(Delivery), doc="inbox: no URL, you fetch triggers.")
    verification_mode = Choice(
        get_args(Mode), load_default="echo", doc="Only a label: both always work."
    )

    @validates_schema
    def _has_one_destination(self, data: Mapping[str, Any], **_: Any) -> None:
        if data.get("delivery") != "inbox" and "webhook_url" not in data:
            raise ValidationError('is required, unless delivery is "inbox".', "webhook_url")
        for name in ("webhook_url", "outgoing_auth"):
            if data.get("delivery") == "inbox" and data.get(name):
                raise ValidationError('has no use when delivery is "inbox": leave it out.', name)


class MoveJob(Schema):
    url = Text(2048, doc=URL_DOC)
    webhook_url = Text(2048, doc="Another name for url.")
    outgoing_auth = Nested(OutgoingAuthInput, allow_none=True, doc="A header the new URL needs.")


class ChallengeAnswer(Schema):
    challenge = Text(200, required=True, doc="From the url_verification request.")


class UpdateJob(Schema):
    signature_in_body = Flag(doc=_BODY_SIGNATURE_DOC)
    max_runs = _max_runs()

    def advice_on(self, name: str) -> str | None:
        if name in EditJob().load_fields:
            return "Use PATCH /v1/jobs/{id}/settings, or the tool edit_job."
        return _ROUTE_ADVICE.get(name)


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
    limit = Digits(run_log.PAGE_SIZES, load_default=run_log.DEFAULT_PAGE_SIZE)
    cursor = Text(64, doc="The next_cursor of the page before.")


class StatsQuery(Schema):
    window = Choice(WINDOWS_MS, load_default=DEFAULT_WINDOW)


class PreviewInput(QuietInput):
    schedule = Nested(ScheduleInput, required=True, doc=_SCHEDULE_DOC)
    after = Text(64, doc="ISO 8601. Default now.")
    count = Whole(PREVIEW_COUNTS, load_default=DEFAULT_PREVIEW_COUNT)
    dialect = Choice(get_args(Dialect), load_default="job", doc="named: for an agent's schedules.")


def job_spec(
    tx: Transaction,
    body: Mapping[str, Any],
    current: Spec | None = None,
    defaults: DeliverySettings = DEFAULTS,
) -> Spec:
    """The spec that a loaded `JobInput` asks for. What it leaves out has its default."""
    payload_json = encode_payload(body.get("payload", {}))
    schedule, options = _when(body, tx.now_ms, current, is_edit=False)
    return Spec(
        schedule=schedule,
        settings=read_settings(body, defaults),
        name=body.get("name"),
        payload=seal_payload(tx, payload_json, current.payload if current else None),
        options=options,
        prompt=_sealed_prompt(tx, body.get("prompt"), current),
        **{name: body[name] for name in _PLAIN_FIELDS if name in body},
    )


def edited_spec(tx: Transaction, body: Mapping[str, Any], current: Spec) -> Spec:
    """The spec that a loaded `EditJob` asks for. What it leaves out stays as it is."""
    schedule, options = _when(body, tx.now_ms, current, is_edit=True)
    payload = current.payload
    if "payload" in body:
        payload = seal_payload(tx, encode_payload(body["payload"]), payload)
    return replace(
        current,
        schedule=schedule,
        settings=read_settings(body, current.settings),
        name=body.get("name", current.name),
        payload=payload,
        options=options,
        prompt=_sealed_prompt(tx, body["prompt"], current) if "prompt" in body else current.prompt,
        **{name: body[name] for name in _PLAIN_FIELDS if name in body},
    )


def _sealed_prompt(tx: Transaction, prompt: str | None, current: Spec | None) -> Sealed | None:
    if len((prompt or "").encode()) > MAX_PROMPT_BYTES:
        raise invalid("prompt", f"prompt is over {MAX_PROMPT_BYTES} bytes as UTF-8. Shorten it.")
    return seal_text(tx, prompt or "", current.prompt if current else None)


def _when(
    body: Mapping[str, Any], now_ms: int, current: Spec | None, *, is_edit: bool
) -> tuple[Schedule, Options]:
    before = (current.schedule, current.options) if current else None
    schedule, options = read_when(body, now_ms, before, is_edit=is_edit)
    if "schedule" in body:
        refuse_ambiguous(schedule, "schedule.cron", current.schedule if current else None)
    return schedule, options


def outgoing_auth(body: Mapping[str, Any]) -> OutgoingAuth | None:
    return OutgoingAuth(**body["outgoing_auth"]) if body.get("outgoing_auth") else None
