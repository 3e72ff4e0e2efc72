"""What a call can raise: one class for each error code of the API."""

from collections.abc import Mapping
from typing import Any


class NoAnswer(Exception):
    """The service could not be reached, or its answer was lost."""

    def __init__(self, message: str, may_have_happened: bool) -> None:
        super().__init__(message, may_have_happened)
        self.may_have_happened = may_have_happened

    def __str__(self) -> str:
        return str(self.args[0])


class ApiError(Exception):
    """A refusal. `details` holds the rest of its body, such as `field` or `retry_after_sec`."""

    def __init__(self, code: str, message: str, status: int, details: Mapping[str, Any]) -> None:
        super().__init__(code, message, status, details)
        self.code = code
        self.message = message
        self.status = status
        self.details = details

    def __str__(self) -> str:
        return f"{self.message} ({self.status} {self.code})"


class InvalidRequest(ApiError): ...


class WebhookUrlRefused(ApiError): ...


class InvalidChallenge(ApiError): ...


class IdempotencyKeyRequired(ApiError): ...


class ApiContractRequired(ApiError): ...


class ConfigurationRevisionInvalid(ApiError): ...


class Unauthorized(ApiError): ...


class Forbidden(ApiError): ...


class NotFound(ApiError): ...


class MethodNotAllowed(ApiError): ...


class InvalidState(ApiError): ...


class IdempotencyKeyConflict(ApiError): ...


class AgentNameExists(ApiError): ...


class ScheduleKeyExists(ApiError): ...


class VerificationExpired(ApiError): ...


class ConfigurationRevisionConflict(ApiError): ...


class PayloadTooLarge(ApiError): ...


class ConfigurationRevisionRequired(ApiError): ...


class RateLimited(ApiError): ...


class InternalError(ApiError): ...


class StorageUnavailable(ApiError): ...


class AdmissionUnavailable(ApiError): ...


class ConfigurationUnavailable(ApiError): ...


class UnexpectedResponse(ApiError):
    """Something else answered, such as a proxy, or the answer was a redirect."""


def api_error(code: str, message: str, status: int, details: Mapping[str, Any]) -> ApiError:
    """A class is named after its code. A code from a newer service is a plain `ApiError`."""
    by_name = {kind.__name__: kind for kind in ApiError.__subclasses__() if _is_ours(kind)}
    kind = by_name.get(code.title().replace("_", ""), ApiError)
    return kind(code, message, status, details)


def _is_ours(kind: type) -> bool:
    return kind.__module__ == __name__
