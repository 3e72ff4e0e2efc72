"""marshmallow, made as strict as JSON Schema, with messages that say what to change."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import marshmallow
from marshmallow import ValidationError, fields, validate

from agentcron.core.base.errors import invalid, near_miss

_PRESENCE = {"required": "is required.", "null": "cannot be null: give a value or leave it out."}


class Schema(marshmallow.Schema):
    error_messages: ClassVar = {"type": "must be a JSON object."}  # type: ignore[misc]

    def advice_on(self, name: str) -> str | None:
        """Where a field that is not this schema's belongs."""
        return None

    @marshmallow.pre_load
    def _refuse_unknown_fields(self, data: Any, **_: Any) -> Any:
        for name in data if isinstance(data, Mapping) else ():
            if name not in self.load_fields:
                known = f" The fields are {', '.join(self.load_fields) or 'none'}."
                advice = self.advice_on(name)
                hint = f" {advice}" if advice else near_miss(name, self.load_fields) or known
                raise ValidationError({name[:80]: [f"is not accepted here.{hint}"]})
        return data


class Text(fields.String):
    default_error_messages = {"invalid": "must be a string.", **_PRESENCE}  # noqa: RUF012

    def __init__(self, longest: int, shortest: int = 1, *, doc: str = "", **kwargs: Any) -> None:
        length = validate.Length(shortest, longest, error="must have {min} to {max} characters.")
        super().__init__(validate=length, metadata=_described(doc), **kwargs)

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> str:
        if isinstance(value, str) and "\0" in value:
            raise ValidationError("cannot hold a NUL character.")
        return super()._deserialize(value, *args, **kwargs)


class Choice(fields.String):
    default_error_messages = {"invalid": "must be a string.", **_PRESENCE}  # noqa: RUF012

    def __init__(self, choices: Collection[str], *, doc: str = "", **kwargs: Any) -> None:
        one_of = validate.OneOf(list(choices), error="must be one of {choices}.")
        super().__init__(validate=one_of, metadata=_described(doc), **kwargs)


class Whole(fields.Integer):
    """A whole number. 60.0 is one, and "60", 60.5 and true are not."""

    default_error_messages = {  # noqa: RUF012
        "invalid": "must be a whole number, without quotes.",
        **_PRESENCE,
    }

    def __init__(self, allowed: range, *, doc: str = "", **kwargs: Any) -> None:
        bounds = validate.Range(allowed[0], allowed[-1], error="must be from {min} to {max}.")
        super().__init__(strict=True, validate=bounds, metadata=_described(doc), **kwargs)

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> int:
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        return super()._deserialize(whole, *args, **kwargs)


class Digits(Whole):
    """A whole number in a query string, where everything is text."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> int:
        is_number = isinstance(value, str) and value.strip().isdecimal() and len(value) < 20
        return super()._deserialize(int(value) if is_number else value, *args, **kwargs)


class Flag(fields.Boolean):
    default_error_messages = {  # noqa: RUF012
        "invalid": "must be true or false, without quotes.",
        **_PRESENCE,
    }

    def __init__(self, *, doc: str = "", **kwargs: Any) -> None:
        super().__init__(metadata=_described(doc), **kwargs)

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> bool:
        if not isinstance(value, bool):
            raise self.make_error("invalid")
        return value


class Object(fields.Dict):
    default_error_messages = {"invalid": "must be a JSON object.", **_PRESENCE}  # noqa: RUF012

    def __init__(self, *, doc: str = "", **kwargs: Any) -> None:
        super().__init__(metadata=_described(doc), **kwargs)


class Labels(Object):
    """Pairs of short strings. A name has no `=`, so that `name=value` can be read one way only."""

    def __init__(self, most: int, *, doc: str = "") -> None:
        super().__init__(doc=doc)
        self._most = most

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> dict[str, str]:
        if not isinstance(labels := value, dict):
            raise self.make_error("invalid")
        if len(labels) > self._most:
            raise ValidationError(f"can hold {self._most} pairs at most.")
        for name, text in labels.items():
            if not (0 < len(name) <= 63 and name.isprintable()) or "=" in name:
                raise ValidationError("must have names of 1 to 63 printable characters, with no =.")
            if not (isinstance(text, str) and len(text) <= 200 and text.isprintable()):
                raise ValidationError(f"needs a string of up to 200 characters for {name!r}.")
        return dict(sorted(labels.items()))


class Items(fields.List[Any]):
    default_error_messages = {"invalid": "must be a JSON array.", **_PRESENCE}  # noqa: RUF012

    def __init__(self, item: fields.Field[Any], most: int, *, doc: str = "", **kwargs: Any) -> None:
        length = validate.Length(max=most, error="must have at most {max} items.")
        super().__init__(item, validate=length, metadata=_described(doc), **kwargs)


class Nested(fields.Nested):
    default_error_messages = {**_PRESENCE}  # noqa: RUF012

    def __init__(self, schema: type[Schema], *, doc: str = "", **kwargs: Any) -> None:
        super().__init__(schema, metadata=_described(doc), **kwargs)


def load(schema: Schema, data: object) -> dict[str, Any]:
    """The valid fields, or a refusal that names the first invalid one."""
    try:
        loaded: dict[str, Any] = schema.load(data)  # type: ignore[arg-type]
    except ValidationError as error:
        path: list[str] = []
        problem: Any = error.messages
        while isinstance(problem, dict):
            name, problem = next(iter(problem.items()))
            path += [] if name == marshmallow.exceptions.SCHEMA else [str(name)]
        field = ".".join(path) or "body"
        raise invalid(field, f"{field} {problem[0]}") from None
    return loaded


def _described(doc: str) -> dict[str, str]:
    return {"description": doc} if doc else {}
