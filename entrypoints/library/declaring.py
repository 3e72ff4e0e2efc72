"""Turns the arguments of `ensure_job` into a job, through the checks that a request meets."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from agentcron.core.base import json_text
from agentcron.core.base.errors import invalid
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.management import keyed
from agentcron.core.schedules.when import schedule_fields
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import default_settings
from agentcron.core.targets.handler import HANDLER, handler_endpoint
from agentcron.core.targets.inbox import INBOX
from agentcron.core.targets.webhook import WEBHOOK
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.schemas.owned import keyed_spec


class Declaration:
    def __init__(
        self,
        schedule: object,
        handler: str | None,
        webhook_url: str | None,
        inbox: bool,
        target: str | None,
        fields: Mapping[str, Any],
    ) -> None:
        ways = [handler is not None, webhook_url is not None, bool(inbox), target is not None]
        if ways.count(True) != 1:
            raise invalid(
                "handler", "Give exactly one of handler, target, webhook_url and inbox=True."
            )
        if webhook_url is None and fields.get("outgoing_auth"):
            raise invalid("outgoing_auth", "outgoing_auth is only for a webhook_url.")
        self._handler, self._webhook_url, self._target = handler, webhook_url, target
        given = {**fields, "schedule": _schedule_object(schedule)}
        self._body = load(schemas.OwnedJobInput(), as_json(given))

    def ensure(self, tx: Transaction, key: str) -> Job:
        current = keyed.keyed_job(tx, key)
        wanted = self._destination(tx)
        defaults = default_settings(wanted.kind)
        spec = keyed_spec(tx, self._body, current.spec if current else None, defaults)
        return keyed.ensure_job(tx, key, spec, wanted, watch=self._body.get("watch"))

    def _destination(self, tx: Transaction) -> Destination:
        if self._target is not None:
            return keyed.declared_destination(tx, str(self._target), None)
        if self._webhook_url is not None:
            auth = schemas.outgoing_auth(self._body)
            return Destination(WEBHOOK, endpoint=new_endpoint(tx, str(self._webhook_url), auth))
        if self._handler is not None:
            return Destination(HANDLER, endpoint=handler_endpoint(tx, self._handler))
        return Destination(INBOX)


def as_json(fields: Mapping[str, Any]) -> object:
    """What a request with these fields would hold. A field that is a time may be a `datetime`."""
    try:
        return json_text.decode(json_text.dumps(_with_times_as_text(fields)).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid("payload", f"The fields must be plain JSON: {error}.") from None


def _schedule_object(schedule: object) -> object:
    if isinstance(schedule, str):
        return schedule_fields(schedule)
    if isinstance(schedule, timedelta):
        return {"interval_sec": schedule.total_seconds()}
    if isinstance(schedule, datetime):
        return {"run_at": schedule.isoformat()}
    return _with_times_as_text(schedule) if isinstance(schedule, Mapping) else schedule


def _with_times_as_text(fields: Mapping[str, Any]) -> dict[str, Any]:
    texts = {n: v.isoformat() if isinstance(v, datetime) else v for n, v in fields.items()}
    if isinstance(days := texts.get("skip_dates"), list | tuple):
        texts["skip_dates"] = [day.isoformat() if isinstance(day, date) else day for day in days]
    return texts
