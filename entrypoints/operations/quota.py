"""The quota that an API key's requests share, when API_ADMISSION_ENABLED is set."""

import math

from agentcron.core.access.authority import authenticate, spend_quota
from agentcron.core.base.errors import Refusal, rate_limited
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable
from agentcron.core.storage.rate_limits import Allowance
from agentcron.entrypoints.operations.failures import (
    STORE_RETRY_AFTER_SEC,
    failure_answer,
    log_store_failure,
)
from agentcron.entrypoints.operations.long_polling import long_poll
from agentcron.entrypoints.operations.operation import Answer, Call


def perform(call: Call) -> Answer:
    """The answer to a call, which may be a refusal. Refusals and replays use quota too."""
    headers = {}
    try:
        if call.operation.metered and call.engine.policy.admission_enabled:
            allowance, limit = _spend(call), call.engine.policy.requests_per_minute
            headers = {
                "RateLimit-Limit": str(limit),
                "RateLimit-Remaining": str(allowance.remaining),
                "RateLimit-Reset": str(math.ceil(allowance.resets_in_ms / SECOND_MS)),
            }
            if not allowance.granted:
                raise rate_limited(
                    f"This key has made its {limit} requests for this minute. Wait, then retry.",
                    wait_ms=allowance.resets_in_ms,
                )
        answer = long_poll(call) if call.operation.long_polls else call.perform()
    except Exception as error:
        answer = failure_answer(error)
    return answer._replace(headers={**answer.headers, **headers})


def _spend(call: Call) -> Allowance:
    try:
        return call.engine.transact(lambda tx: spend_quota(tx, authenticate(tx, call.api_key)))
    except StoreUnavailable as error:
        log_store_failure(error)
        advice = error if isinstance(error, StoreNeedsRepair) else "Try again shortly."
        raise Refusal(
            "admission_unavailable",
            f"API_ADMISSION_ENABLED is set, and the quota could not be counted. {advice}",
            retry_after_sec=STORE_RETRY_AFTER_SEC,
        ) from None
