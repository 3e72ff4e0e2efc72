"""The strict decoder for JSON that others wrote, and the forms in which we write it.

All but the canonical form keep each number as it was written.
"""

import json
import math
import re
from decimal import Decimal
from typing import Any, NoReturn

import msgspec
import rfc8785

from agentcron.core.base.errors import invalid

MAX_NESTING = 32

_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"The JSON nests deeper than {MAX_NESTING} levels. Flatten it."


class _Decimal(float):
    """A float that remembers its digits, of which a plain one holds only seventeen."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def number(text: str) -> float:
    """The float that the text stands for. It is a plain one unless that would change the text."""
    plain = float(text)
    is_kept = not math.isfinite(plain) or msgspec.json.encode(plain) == text.encode()
    return plain if is_kept else _Decimal(text)


loads = json.JSONDecoder(parse_float=number).decode
"""Parse JSON that we wrote ourselves."""


def decode(raw: bytes, wrapping_levels: int = 0) -> Any:
    """Parse JSON, but refuse what parsers disagree on: repeated keys, NaN, lone surrogates."""
    try:
        value = json.loads(raw, object_pairs_hook=_without_repeats, parse_float=number)
    except json.JSONDecodeError as error:
        _refuse(f"The body is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.")
    except UnicodeDecodeError as error:
        _refuse(f"The body is not UTF-8 at byte {error.start}. Send it as UTF-8.")
    except ValueError:
        _refuse("The JSON holds a number with too many digits. Send it as a string.")
    except RecursionError:
        _refuse(_TOO_DEEP)
    check(value, 1 - wrapping_levels)
    return value


def check(value: object, depth: int = 1) -> None:
    """Refuse a value that JSON cannot carry to every receiver."""
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            _refuse(_TOO_DEEP)
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            check(member, depth + 1)
    elif isinstance(value, str) and _SURROGATE.search(value):
        _refuse("The JSON holds half of a surrogate pair. Send whole characters.")
    elif isinstance(value, float) and not math.isfinite(value):
        _refuse("The JSON holds NaN or an infinite number. Send it as a string.")


def encode(value: object) -> bytes:
    """Write JSON with no spaces, keeping the order of keys."""
    return msgspec.json.encode(value, enc_hook=_digits)


def compact(value: object) -> str:
    return encode(value).decode()


def dumps(value: object, **options: Any) -> str:
    """Like `json.dumps`, which has no way to write a number's own digits, or a `Decimal`."""
    if isinstance(value, _Decimal | Decimal):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(dumps(item, **options) for item in value)}]"
    if isinstance(value, dict):
        # A key may be a number or None, which only an object's writer turns into a string.
        keys = (json.dumps({key: 0}, **options)[1:-2] for key in value)
        members = (dumps(member, **options) for member in value.values())
        return f"{{{', '.join(map(str.__add__, keys, members))}}}"
    return json.dumps(value, **options)


def are_same(a: object, b: object) -> bool:
    """Whether two values are written alike, but for the order of keys."""
    write = msgspec.json.Encoder(enc_hook=_digits, order="sorted").encode
    return write(a) == write(b)


def canonical(value: Any) -> bytes:
    """Write JSON by RFC 8785: the bytes that any language derives from the same value."""
    return rfc8785.dumps(value)


def has_canonical_form(value: Any) -> bool:
    try:
        canonical(value)
    except rfc8785.IntegerDomainError:
        return False
    return True


def _digits(value: _Decimal) -> msgspec.Raw:
    return msgspec.Raw(value.text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            _refuse(f"The JSON key {key[:80]!r} appears twice in one object. Keep one.")
        members[key] = value
    return members


def _refuse(message: str) -> NoReturn:
    raise invalid("body", message) from None
