"""Picks the watched value out of JSON, and puts it into a named schedule's payload."""

import codecs
import json
import math
import re
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.jobs.settings import MAX_PAYLOAD_BYTES
from agentcron.core.jobs.watch_state import Check
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.findings import Finding

MAX_REPLY_BYTES = 1024 * 1024
MAX_VALUE_BYTES = MAX_PAYLOAD_BYTES
MAX_DEPTH = 200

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


def find(reply: Reply, pointer: str) -> Finding:
    """Pick the value out of an integration's reply."""
    if len(reply.body) > MAX_REPLY_BYTES:
        raise Refusal(
            "reply_too_large",
            f"The reply is over {MAX_REPLY_BYTES} bytes. Narrow it with the watch's parameters.",
        )
    if not reply.is_whole:
        raise Refusal("invalid_response", "The reply was cut short, damaged, or ran out of time.")
    value = select(parse(reply.body.removeprefix(codecs.BOM_UTF8)), pointer)
    text = canonical(value)
    return Finding(text, len(text.encode()), text if can_send(value) else None)


def parse(text: str | bytes) -> Any:
    try:
        document = _DECODER.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Refusal("not_json", "The reply cannot be read as UTF-8 JSON.") from None
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        if not (nested := [it for it in level if isinstance(it, dict | list)]):
            return document
        level = [member for it in nested for member in (it.values() if type(it) is dict else it)]
    raise Refusal("too_deep", f"The JSON nests over {MAX_DEPTH} levels deep.")


def select(document: Any, expression: str) -> Any:
    """What a JSON Pointer or, if it does not start with a slash, a JMESPath expression selects."""
    if expression[:1] in ("", "/"):
        return _at_pointer(document, expression)
    try:
        found = jmespath.search(expression, document)
    except (JMESPathError, RecursionError, TypeError):
        raise Refusal(
            "select_invalid", "It is JSON, and select is no JSON Pointer or JMESPath that fits it."
        ) from None
    if found is None:
        raise Refusal("target_missing", "The JSON has nothing at select.")
    return found


def canonical(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def can_send(value: Any) -> bool:
    return len(canonical(value).encode()) <= MAX_VALUE_BYTES and _is_shallow(value)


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


def _at_pointer(value: Any, pointer: str) -> Any:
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
