"""Requests about the jobs that an API key's member owns."""

from collections.abc import Mapping
from typing import Any, get_args

from marshmallow import ValidationError, fields

from agentcron.core.jobs.runs import RunStatus
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import MAX_LABELS, Spec
from agentcron.core.listing.owned_jobs import LISTED_STATUSES
from agentcron.core.management import run_log
from agentcron.core.management.keyed import MAX_KEY_LENGTH
from agentcron.core.management.owning import BulkAction
from agentcron.core.management.requested_runs import RESENDABLE
from agentcron.core.schedules.schedule import Once
from agentcron.core.schedules.zones import canonical_zone, local_time
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.schemas.fields import Choice, Digits, Schema, Text
from agentcron.entrypoints.shapes.schemas.jobs import AgentWork, EditJob, OwnedJobInput, job_spec

_TARGET_DOC = "The name of a target that GET /v1/targets lists."
_NO_ADDRESS = "A job names a target, and the operator declares its address and its secrets."


class LabelFilter(fields.Field[list[tuple[str, str]]]):
    """`name=value`, several of those, or an object like a job's `labels`."""

    default_error_messages = {  # noqa: RUF012
        "required": 'is required, as in "customer=42".',
        "null": 'cannot be null: write it as "customer=42".',
    }

    def __init__(self, *, required: bool = False) -> None:
        pair = {"type": "string", "pattern": "^[^=]+="}
        forms = [pair, {"type": "array", "items": pair}, {"type": "object"}]
        doc = "name=value. With several, a job must have them all."
        super().__init__(required=required, metadata={"description": doc, "anyOf": forms})

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> list[tuple[str, str]]:
        pairs: list[Any]
        if isinstance(value, dict):
            pairs = list(value.items())
        else:
            texts = value if isinstance(value, list) else [value]
            pairs = [text.split("=", 1) if isinstance(text, str) else () for text in texts]
        are_pairs = all(len(pair) == 2 and pair[0] and isinstance(pair[1], str) for pair in pairs)
        if not (are_pairs and 0 < len(pairs) <= MAX_LABELS):
            raise ValidationError(
                f'must be name=value, as in "customer=42", or up to {MAX_LABELS} of those.'
            )
        return [(name, text) for name, text in pairs]


class PutJob(OwnedJobInput):
    target = Text(100, required=True, doc=_TARGET_DOC)

    class Meta:
        exclude = ("outgoing_auth",)

    def advice_on(self, name: str) -> str | None:
        is_address = name in ("webhook_url", "url", "outgoing_auth", "delivery", "command")
        return _NO_ADDRESS if is_address else super().advice_on(name)


class PutQuery(Schema):
    dry_run = Choice(["true", "false"], load_default="false", doc="Answer, and store nothing.")


class EditOwnedJob(EditJob, AgentWork):
    target = Text(100, doc=_TARGET_DOC)


class Adoption(Schema):
    management_token = Text(200, required=True, doc="The job's current act_mt_… token.")
    key = Text(MAX_KEY_LENGTH, doc="A key to know the job by.")


class Bulk(Schema):
    action = Choice(get_args(BulkAction), required=True)
    label = LabelFilter(required=True)


class _Paged(Schema):
    label = LabelFilter()
    limit = Digits(run_log.PAGE_SIZES, load_default=run_log.DEFAULT_PAGE_SIZE)
    cursor = Text(64, doc="The next_cursor of the page before.")


class JobsQuery(_Paged):
    status = Choice(LISTED_STATUSES)
    target = Text(100, doc="A target's name.")


class _Period(Schema):
    since = Text(64, doc="Earliest scheduled_at, ISO 8601.")
    until = Text(64, doc="Latest scheduled_at, ISO 8601.")


class OwnedRunsQuery(_Period, _Paged):
    status = Choice(get_args(RunStatus))


class Resend(_Period):
    status = Choice(RESENDABLE, doc="Default: all three, without the misses that were meant.")
    label = LabelFilter()


def keyed_spec(
    tx: Transaction, body: Mapping[str, Any], current: Spec | None, defaults: DeliverySettings
) -> Spec:
    """The spec of a job that is declared by key. A delay counts once, or each repeat would fire."""
    members = dict(body["schedule"])
    zone = members.pop("timezone", None)
    if current and isinstance(current.schedule, Once) and set(members) == {"delay_sec"}:
        zone = zone and canonical_zone(zone, "schedule.timezone")
        run_at = local_time(zone or "UTC", current.schedule.run_at_ms).isoformat()
        body = {**body, "schedule": {"run_at": run_at, "timezone": zone}}
    return job_spec(tx, body, current, defaults)
