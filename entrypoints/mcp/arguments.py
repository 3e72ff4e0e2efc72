"""Arguments as models send them: JSON text in place of a value, and null for what is unused."""

from collections.abc import Mapping
from typing import Any

from marshmallow import fields

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid

Fields = Mapping[str, fields.Field[Any]]

# The route takes anything here, but a model that is told no type may quote a number.
STEERING_TYPES = {"next_in_sec": "number", "next_at": "string", "stop": "boolean", "note": "string"}


def as_meant(arguments: dict[str, Any], known: Fields) -> dict[str, Any]:
    """The arguments as the route takes them. What is still wrong is left for it to refuse.

    A null removes some settings, such as a job's max_runs. But a caller that also sends null where
    it can remove nothing is only filling in every field, so none of its nulls removes anything.
    """
    decoded = _decoded(arguments, known)
    return _without_nulls(decoded, known) if _has_filler(decoded, known) else decoded


def from_json_text(name: str, value: Any) -> Any:
    """The value that JSON text stands for. Anything else is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return json_text.decode(value.encode())
    except Refusal as refusal:
        if value.lstrip().startswith(("{", "[")):
            raise invalid(name, refusal.message.replace("The body", name)) from None
        return value


def _decoded(given: dict[str, Any], known: Fields) -> dict[str, Any]:
    decoded = dict(given)
    for name in given.keys() & known.keys():
        if not isinstance(known[name], fields.String) and STEERING_TYPES.get(name) != "string":
            decoded[name] = from_json_text(name, given[name])
        if inner := _inner_fields(known[name], decoded[name]):
            decoded[name] = _decoded(decoded[name], inner)
    return decoded


def _has_filler(given: dict[str, Any], known: Fields) -> bool:
    for name in given.keys() & known.keys():
        if given[name] is None and not known[name].allow_none:
            return True
        if (inner := _inner_fields(known[name], given[name])) and _has_filler(given[name], inner):
            return True
    return False


def _without_nulls(given: dict[str, Any], known: Fields) -> dict[str, Any]:
    used = {}
    for name, value in given.items():
        if inner := _inner_fields(known.get(name), value):
            value = _without_nulls(value, inner) or None
        if value is not None or name not in known:
            used[name] = value
    return used


def _inner_fields(field: fields.Field[Any] | None, value: Any) -> Fields:
    """Those of a nested object. A payload has none, so it stays exactly as it was sent."""
    is_nested = isinstance(value, dict)
    return field.schema.load_fields if is_nested and isinstance(field, fields.Nested) else {}
