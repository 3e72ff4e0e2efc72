"""Requests from whoever does the work: taking a trigger, keeping it, and reporting on it."""

from typing import Any, get_args

from marshmallow import fields

from agentcron.core.delivery.completions import Verdict
from agentcron.core.targets import inbox
from agentcron.entrypoints.shapes.schemas.fields import Choice, Schema, Whole

WAIT_SEC = range(30 + 1)


def _lenient(description: str) -> fields.Raw:
    """A field that takes any value.

    A malformed directive is explained in the run, and must not undo the report.
    """
    return fields.Raw(allow_none=True, metadata={"description": description})


class Completion(Schema):
    status = Choice(get_args(Verdict), required=True, doc="failed is retried.")
    next_in_sec = _lenient("Seconds until the next run.")
    next_at = _lenient("The ISO 8601 time of the next run.")
    stop = _lenient("true pauses the job.")
    note = _lenient("A string of up to 4 KB, which later triggers carry.")

    def load(self, data: Any, **options: Any) -> Any:
        """Validate a report. Its steering may also come wrapped, as in a webhook's reply."""
        wrapped = data.get("cronjob") if isinstance(data, dict) else None
        if isinstance(wrapped, dict) and wrapped.keys().isdisjoint(data):
            data = {name: value for name, value in data.items() if name != "cronjob"} | wrapped
        return super().load(data, **options)


class LeaseInput(Schema):
    lease_sec = Whole(
        inbox.LEASE_SEC, load_default=inbox.DEFAULT_LEASE_SEC, doc="Complete or renew within this."
    )


class TakeInput(LeaseInput):
    wait_sec = Whole(WAIT_SEC, load_default=0, doc="How long to wait for a trigger.")
