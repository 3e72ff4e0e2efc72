"""Picks the watched value out of an API's reply, and puts it into a trigger's payload."""

import codecs
import json
import math
import re
from typing import Any

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.jobs.settings import MAX_PAYLOAD_BYTES
from agentcron.core.jobs.watch_state import Check, Reading
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction

MAX_REPLY_BYTES = 1024 * 1024
MAX_VALUE_BYTES = MAX_PAYLOAD_BYTES

_VALUE_DEPTH = 3
"""In a trigger, the value lies inside `payload` and `watch`."""
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,8}")


def check_pointer(pointer: str) -> None:
    if pointer and not pointer.startswith("/"):
        raise invalid(
            "watch.select",
            "watch.select is a JSON Pointer, with / before each name or index, as in /items/0/id. "
            "Leave it empty for the whole reply.",
        )
    if re.search("~(?![01])", pointer):
        raise invalid("watch.select", "In watch.select, write ~0 for a ~ and ~1 for a / in a name.")


def read_reply(tx: Transaction, reply: Reply, pointer: str) -> Reading:
    """Pick the value out of a reply, or raise a `Refusal` that quotes nothing of it."""
    if len(reply.body) > MAX_REPLY_BYTES:
        raise Refusal(
            "reply_too_large",
            f"The reply is over {MAX_REPLY_BYTES} bytes. Narrow it with the watch's parameters.",
        )
    if not reply.is_whole:
        raise Refusal("invalid_response", "The reply was cut short, damaged, or ran out of time.")
    try:
        # Not `json_text`, whose checks would hold the worker up for a tenth of a second a megabyte.
        document = _DECODER.decode(reply.body.removeprefix(codecs.BOM_UTF8))
        value = _select(document, pointer)
        canonical = msgspec.json.encode(value, order="sorted")
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Refusal("not_json", "The reply cannot be read as UTF-8 JSON.") from None
    text = canonical.decode()
    can_send = len(canonical) <= MAX_VALUE_BYTES and _is_shallow(value)
    sealed = tx.cipher.seal(text) if can_send else None
    return Reading(tx.deployment.fingerprint(f"watch:{text}"), len(canonical), sealed)


def payload_part(tx: Transaction, check: Check, *, signature_in_body: bool) -> dict[str, Any]:
    reading = check.reading
    assert reading
    part: dict[str, Any] = {"changed": check.result == "changed", "size_bytes": reading.size_bytes}
    if reading.value_json is None:
        return part | {"value_omitted": "too_large"}
    value_json = tx.cipher.unseal(reading.value_json)
    if signature_in_body and not json_text.has_canonical_form(json.loads(value_json)):
        return part | {"value_omitted": "not_signable"}
    return part | {"value": msgspec.Raw(value_json)}


def _select(value: Any, pointer: str) -> Any:
    steps = pointer.split("/")
    for position, step in enumerate(steps[1:], start=2):
        name = step.replace("~1", "/").replace("~0", "~")
        if isinstance(value, dict) and name in value:
            value = value[name]
        elif isinstance(value, list) and _WHOLE_NUMBER.fullmatch(name) and int(name) < len(value):
            value = value[int(name)]
        else:
            missing = "/".join(steps[:position])
            raise Refusal("target_missing", f"The reply has nothing at {missing}.")
    return value


def _is_shallow(value: object) -> bool:
    try:
        json_text.check(value, _VALUE_DEPTH)
    except Refusal:
        return False
    return True


def _number(text: str) -> float:
    """Read a decimal so that 1.0 and 1e0 are 1. Integers never come here, and keep every digit."""
    if not math.isfinite(number := float(text)):
        raise ValueError("out of range")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


_DECODER = msgspec.json.Decoder(float_hook=_number)
