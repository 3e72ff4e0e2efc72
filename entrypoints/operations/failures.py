"""Whatever goes wrong, the answer is one envelope: `{"error": code, "message": advice}`."""

import logging

from agentcron.core.base.errors import Refusal
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable
from agentcron.entrypoints.operations.operation import Answer

STORE_RETRY_AFTER_SEC = 2
_NO_ANSWER = "The store did not answer. Try again shortly."

STATUS_OF = {
    "invalid_request": 400,
    "webhook_url_refused": 400,
    "invalid_challenge": 400,
    "idempotency_key_required": 400,
    "api_contract_required": 400,
    "configuration_revision_invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "invalid_state": 409,
    "idempotency_key_conflict": 409,
    "agent_name_exists": 409,
    "schedule_key_exists": 409,
    "verification_expired": 410,
    "configuration_revision_conflict": 412,
    "payload_too_large": 413,
    "configuration_revision_required": 428,
    "rate_limited": 429,
    "internal_error": 500,
    "storage_unavailable": 503,
    "admission_unavailable": 503,
    "configuration_unavailable": 503,
}

log = logging.getLogger(__name__)


def failure_answer(error: Exception) -> Answer:
    refusal = _as_refusal(error)
    headers = {}
    if "retry_after_sec" in refusal.details:
        headers["Retry-After"] = str(refusal.details["retry_after_sec"])
    if refusal.code == "unauthorized":
        headers["WWW-Authenticate"] = "Bearer"
    body = {"error": refusal.code, "message": refusal.message, **refusal.details}
    return Answer(STATUS_OF[refusal.code], body, headers)


def log_store_failure(error: StoreUnavailable) -> None:
    log.error("store unavailable", extra={"fields": {"error": str(error)}})


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreUnavailable):
        log_store_failure(error)
        return Refusal(
            "storage_unavailable",
            str(error) if isinstance(error, StoreNeedsRepair) else _NO_ANSWER,
            retry_after_sec=STORE_RETRY_AFTER_SEC,
        )
    log.error("request failed", exc_info=error)
    return Refusal("internal_error", "This is a fault in the service. Its log has the details.")
