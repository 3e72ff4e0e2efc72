"""ETags, by which a caller makes sure that nobody has changed a thing since they read it."""

import re

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest

_ONE_STRONG_TAG = re.compile(r'"[\x21\x23-\x7e]+"')


def etag(kind: str, resource_id: str, revision: int) -> str:
    return f'"{kind}-{revision}-{digest(resource_id)[:16]}"'


def require_condition(if_match: str | None) -> None:
    if if_match is None:
        raise Refusal(
            "configuration_revision_required", "GET this resource, and send its ETag in If-Match."
        )
    if not _ONE_STRONG_TAG.fullmatch(if_match):
        raise Refusal(
            "configuration_revision_invalid",
            "If-Match must be one ETag exactly as it came, quotes included: no *, W/ or list.",
        )


def check_condition(if_match: str | None, current_etag: str) -> None:
    if if_match != current_etag:
        raise Refusal(
            "configuration_revision_conflict",
            "If-Match is stale, or is another resource's ETag. GET this one again, and retry "
            "with a new Idempotency-Key.",
        )
