"""Which values a parameter's JSON Schema allows, as far as `type`, `enum` and `const` say."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple, cast, get_args

from agentcron.core.integrations.documents import Numeral, References, Unreadable, items, unusable
from agentcron.core.integrations.integration import Form, ValueType
from agentcron.core.integrations.parameters import as_text, is_among

MAX_CHOICES = 200
MAX_CHOICE_CHARS = 200
MAX_DEPTH = 16
MAX_STEPS = 1_000_000
"""About a second of work. A step is a look at one choice."""

_STEPS_PER_SCHEMA = 10
_NUMBERS = {"integer", "number"}


class _Allowed(NamedTuple):
    """Some values, or lists of them. None stands for any type, and for any value of the type."""

    type: ValueType | None = None
    choices: tuple[str, ...] | None = None
    is_list: bool | None = None


class ValueSchemas:
    """Reads the schemas of one document, with a limit on the work that they can ask for."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._steps = 0

    def forms(self, schema: Any, name: str) -> list[Form]:
        """A value fits the schema if it has any one of these."""
        allowed = self._read(schema, depth=0, is_item=False)
        if not allowed:
            raise Unreadable(f"The schema of the parameter {name!r} allows no value.")
        forms = _merged(
            _Allowed(it.type or "string", it.choices, bool(it.is_list)) for it in allowed
        )
        return [
            Form(type=it.type or "string", choices=list(it.choices or ()), is_list=bool(it.is_list))
            for it in forms
        ]

    def _read(self, schema: Any, depth: int, is_item: bool) -> list[_Allowed]:
        self._spend(_STEPS_PER_SCHEMA)
        if not isinstance(schema, dict):
            return [_Allowed()]
        if schema.get("type") == "object":
            return [_Allowed("object", is_list=False)]
        if depth > MAX_DEPTH:
            raise Unreadable(
                f"A parameter's schema leads in a circle, or through more than {MAX_DEPTH} others."
            )

        def read(part: Any) -> list[_Allowed]:
            return self._read(part, depth + 1, is_item)

        conditions = [self._by_type(schema, depth, is_item), self._by_value(schema)]
        conditions += map(read, items(schema.get("allOf")))
        if "$ref" in schema:
            conditions.append(read(self._references.target(schema["$ref"])))
        for keyword in ("anyOf", "oneOf"):
            if parts := items(schema.get(keyword)):
                conditions.append(_merged(it for part in parts for it in read(part)))
        return reduce(self._both, conditions)

    def _by_type(self, schema: dict[str, Any], depth: int, is_item: bool) -> list[_Allowed]:
        untyped = "array" if "items" in schema else "any"
        declared = schema.get("type", untyped)
        kinds = items(declared) or [declared]
        self._spend(len(kinds))
        allowed = []
        for kind in kinds:
            if kind == "array" and not is_item:
                members = self._read(schema.get("items"), depth + 1, is_item=True)
                allowed += [it._replace(is_list=True) for it in members]
            elif kind == "array":  # A list in a list can no more be sent than an object.
                allowed.append(_Allowed("object", is_list=False))
            elif kind in get_args(ValueType):
                allowed.append(_Allowed(cast(ValueType, kind), is_list=False))
            elif kind not in ("null", None):
                allowed.append(_Allowed())
        return _merged(allowed)

    def _by_value(self, schema: dict[str, Any]) -> list[_Allowed]:
        """Any value, rather than some, if the choices are too unwieldy to keep."""
        values = [schema["const"]] if "const" in schema else items(schema.get("enum"))
        if not 0 < len(values) <= MAX_CHOICES:
            return [_Allowed()]
        self._spend(len(values))
        values = [value for value in values if value is not None]
        if not all(isinstance(value, str | int | float) for value in values):
            return [_Allowed()]
        if any(len(as_text(value)) > MAX_CHOICE_CHARS for value in values):
            return [_Allowed()]
        # Documents often list numbers for a string, and the reverse, so a declared type wins.
        is_typed = "type" in schema
        return _merged(
            _Allowed("number" if _is_number(it) and not is_typed else None, (str(as_text(it)),))
            for it in values
        )

    def _both(self, left: list[_Allowed], right: list[_Allowed]) -> list[_Allowed]:
        self._spend(
            sum(1 + len(a.choices or ()) * len(b.choices or ()) for a in left for b in right)
        )
        return _merged(common for a in left for b in right if (common := _common(a, b)))

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise unusable(
                "The parameters' schemas are too large with their references written out. Remove "
                "the paths that no agent needs."
            )


def _common(a: _Allowed, b: _Allowed) -> _Allowed | None:
    types = {a.type, b.type} - {None}
    if (len(types) > 1 and types != _NUMBERS) or {a.is_list, b.is_list} == {True, False}:
        return None
    kind: ValueType | None = "integer" if "integer" in types else a.type or b.type
    choices = a.choices or b.choices
    if a.choices and b.choices:
        choices = tuple(text for text in a.choices if is_among(text, b.choices, kind))
    is_list = b.is_list if a.is_list is None else a.is_list
    return None if choices == () else _Allowed(kind, choices, is_list)


def _merged(alternatives: Iterable[_Allowed]) -> list[_Allowed]:
    """One for each type, with the choices of all that have it."""
    merged: dict[tuple[ValueType | None, bool | None], _Allowed] = {}
    for it in alternatives:
        earlier = merged.setdefault((it.type, it.is_list), it)
        both = it.choices and earlier.choices and tuple(dict.fromkeys(earlier.choices + it.choices))
        choices = both if both and len(both) <= MAX_CHOICES else None
        merged[it.type, it.is_list] = it._replace(choices=choices)
    return list(merged.values())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Numeral) and not isinstance(value, bool)
