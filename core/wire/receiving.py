"""What a receiver does with a request. Whatever arrives, only `VerificationError` is raised."""

import hmac
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol, cast

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.wire import signing
from agentcron.core.wire.messages import Trigger

TOLERANCE_SEC = 300

Check = Literal["secret", "headers", "body", "signature", "timestamp"]
Body = bytes | str | Mapping[str, Any]
Secrets = str | Iterable[str]

_MAX_SAFE_INTEGER = 2**53 - 1


class Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


class VerificationError(Exception):
    """Do not act on the request. `check` is the one that failed. The text quotes no secret."""

    def __init__(self, check: Check, message: str) -> None:
        super().__init__(check, message)
        self.check = check

    def __str__(self) -> str:
        return str(self.args[1])


def answer_challenge(body: Body) -> dict[str, str] | None:
    """The JSON to answer with, under status 200, or None if this is not a challenge."""
    try:
        event = _read_object(body)
    except VerificationError:
        return None
    if event.get("type") == "url_verification" and isinstance(event.get("challenge"), str):
        return {"challenge": event["challenge"]}
    return None


def verify_by_header(
    body: bytes | str, headers: Headers, secrets: Secrets, now_sec: float
) -> Trigger:
    keys = _usable(secrets)
    offered = _header(headers, "X-Cronjob-Signature", r".+").split(",")
    timestamp = int(_header(headers, "X-Cronjob-Timestamp", r"[0-9]{1,12}"))
    delivery_id = _header(headers, "X-Cronjob-Delivery-Id", r"[\w-]+")
    raw = _raw(body)
    _check_signatures(
        [f"v1={signing.header_signature(key, timestamp, delivery_id, raw)}" for key in keys],
        [signature.strip() for signature in offered],
        "Check the secret, and pass the body's bytes exactly as they arrived.",
    )
    _check_age(timestamp, now_sec)
    return read_trigger(raw)


def verify_in_body(body: Body, secrets: Secrets, now_sec: float) -> Trigger:
    keys = _usable(secrets)
    # The signature covers numbers as doubles, so those are also what the caller gets.
    trigger = _as_trigger(_with_numbers(_read_object(body), _as_double))
    if (proof := trigger.get("cronjob_signature")) is None:
        raise VerificationError(
            "body", "The body has no cronjob_signature. Set signature_in_body on the job."
        )
    canonical = json_text.canonical({k: v for k, v in trigger.items() if k != "cronjob_signature"})
    signed = proof["timestamp"], proof["delivery_id"], canonical
    _check_signatures(
        [signing.body_signature(key, *signed) for key in keys],
        proof["signatures"],
        "Check the secret, and that no field was added, dropped or changed on the way.",
    )
    _check_age(proof["timestamp"], now_sec)
    return trigger


def read_trigger(body: Body) -> Trigger:
    """Parse a trigger and check its shape, but not its signature."""
    return _as_trigger(_with_numbers(_read_object(body), int))


def _usable(secrets: Secrets) -> list[str]:
    """The secrets that are not blank.

    Anyone could sign with a blank secret, which is what an unset variable gives.
    """
    given = secrets if isinstance(secrets, Iterable) and not isinstance(secrets, str) else [secrets]
    keys = [key.strip() for key in given if isinstance(key, str) and key.isascii() and key.strip()]
    if not keys:
        raise VerificationError("secret", "There is no secret. Pass the job's hmac_secret as text.")
    return keys


def _header(headers: Headers, name: str, pattern: str) -> str:
    values = [str(value) for key, value in headers.items() if str(key).lower() == name.lower()]
    if not values:
        raise VerificationError("headers", f"The {name} header is missing.")
    if not re.fullmatch(pattern, joined := ",".join(values).strip(), re.ASCII):
        raise VerificationError("headers", f"The {name} header is malformed.")
    return joined


def _check_signatures(expected: list[str], offered: list[str], advice: str) -> None:
    comparable = [signature for signature in offered if signature.isascii()]
    if not any(hmac.compare_digest(ours, theirs) for ours in expected for theirs in comparable):
        raise VerificationError("signature", f"No signature matches. {advice}")


def _check_age(timestamp: int, now_sec: float) -> None:
    if abs(age_sec := now_sec - timestamp) > TOLERANCE_SEC:
        raise VerificationError(
            "timestamp",
            f"The timestamp is {abs(age_sec):.0f} s in the {'past' if age_sec > 0 else 'future'}, "
            f"and the limit is {TOLERANCE_SEC} s. This is a replay, or a clock is wrong.",
        )


def _raw(body: object) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    raise VerificationError("body", f"Pass the body as it arrived, not a {type(body).__name__}.")


def _read_object(body: Body) -> dict[str, Any]:
    try:
        if isinstance(body, Mapping):
            json_text.check(event := dict(body), depth=0)
        else:
            event = json_text.decode(_raw(body), wrapping_levels=1)
    except Refusal as refusal:
        raise VerificationError("body", refusal.message) from None
    if not isinstance(event, dict):
        raise VerificationError("body", "The body is not a JSON object.")
    return event


def _with_numbers(value: object, read_integer: Callable[[int], float]) -> Any:
    """A copy made of plain JSON types."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _with_numbers(member, read_integer) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_numbers(member, read_integer) for member in value]
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        return read_integer(value) if isinstance(value, int) else float(value)
    raise VerificationError("body", f"The body holds a {type(value).__name__} that is not JSON.")


def _as_double(integer: int) -> float:
    """The number as a JavaScript sender would have held it.

    JavaScript writes the double 1e16 as 10000000000000000.
    """
    try:
        return integer if abs(integer) <= _MAX_SAFE_INTEGER else float(integer)
    except OverflowError:
        raise VerificationError("body", "The body holds a number too large to sign.") from None


def _as_trigger(event: dict[str, Any]) -> Trigger:
    """Check that the fields are a trigger's. Those that a later version adds are kept."""
    try:
        msgspec.convert(event, Trigger)
    except msgspec.ValidationError as error:
        raise VerificationError("body", f"The body is not a trigger: {error}.") from None
    return cast(Trigger, event)
