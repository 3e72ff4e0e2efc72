"""What a caller chooses about a job, with each default and range."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid

MAX_PAYLOAD_BYTES = 8192

CatchupPolicy = Literal["skip", "run_once", "run_all"]

RANGES = {
    "max_runs": range(1, 1_000_000 + 1),
    "catchup_window_sec": range(604_800 + 1),
    "retry_max_attempts": range(1, 10 + 1),
    "retry_base_sec": range(1, 3600 + 1),
    "retry_max_backoff_sec": range(86_400 + 1),
    "retry_away_sec": range(86_400 + 1),
    "timeout_ms": range(1000, 30_000 + 1),
}


class DeliverySettings(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """How a job is caught up and retried. It is stored in full, so new defaults leave it be."""

    max_runs: int | None = None
    catchup_policy: CatchupPolicy = "run_once"
    catchup_window_sec: int = 3600
    retry_max_attempts: int = 5
    retry_base_sec: int = 30
    retry_max_backoff_sec: int = 3600
    retry_away_sec: int = 0
    """For this long, attempts that find the receiver away use none of `retry_max_attempts`."""
    timeout_ms: int = 10_000
    signature_in_body: bool = False


JOBS_API_DEFAULTS = DeliverySettings()
"""For a webhook job made by `POST /v1/jobs`, whose contract fixes them."""
DEFAULTS = DeliverySettings(catchup_window_sec=604_800, retry_away_sec=86_400)
"""For every other job: a machine that slept, or a receiver that was down, costs no wake-up."""
PAID_DEFAULTS = msgspec.structs.replace(DEFAULTS, retry_max_attempts=1, timeout_ms=30 * 60_000)
"""For a command or a request: work that may have begun is not repeated, and may take its time."""
NOTIFY_DEFAULTS = msgspec.structs.replace(DEFAULTS, timeout_ms=60_000)
"""A mail server can be slow, and a long text goes in parts. A repeat would send them all again."""
TIMEOUT_SEC = range(1, 86_400 + 1)
"""For a target that the operator vouches for."""


def read_settings(fields: Mapping[str, Any], current: DeliverySettings) -> DeliverySettings:
    """The `current` settings, changed by those that a request gives."""
    given = {name: fields[name] for name in DeliverySettings.__struct_fields__ if name in fields}
    if "timeout_sec" in fields:
        if "timeout_ms" in fields:
            raise invalid("timeout_sec", "Give only one of timeout_sec and timeout_ms.")
        given["timeout_ms"] = fields["timeout_sec"] * 1000
    # A number of attempts, given alone, is final. Where one is the usual number, it asks for more.
    if "retry_max_attempts" in given and current.retry_max_attempts > 1:
        given.setdefault("retry_away_sec", 0)
    return msgspec.structs.replace(current, **given)


def with_new_defaults(
    settings: DeliverySettings, old: DeliverySettings, new: DeliverySettings
) -> DeliverySettings:
    """The `new` defaults, with the settings that were chosen in place of the `old` ones."""
    chosen = msgspec.structs.asdict(settings).items() - msgspec.structs.asdict(old).items()
    return msgspec.structs.replace(new, **dict(chosen))


def encode_payload(payload: Mapping[str, Any]) -> str:
    payload_json = json_text.compact(payload)
    if (size_bytes := len(payload_json.encode())) > MAX_PAYLOAD_BYTES:
        raise Refusal(
            "invalid_request",
            f"payload is {size_bytes} bytes as compact UTF-8 JSON, and the limit is "
            f"{MAX_PAYLOAD_BYTES}. Send a reference to the data in its place.",
            field="payload",
            limit=MAX_PAYLOAD_BYTES,
        )
    return payload_json


def check_signable(settings: DeliverySettings, payload_json: str) -> None:
    if settings.signature_in_body and not json_text.has_canonical_form(json.loads(payload_json)):
        raise invalid(
            "signature_in_body",
            "signature_in_body cannot cover this payload: it holds an integer beyond 2^53-1, "
            "which JSON parsers round. Put that number in a string.",
        )
