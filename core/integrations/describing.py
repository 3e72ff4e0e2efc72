"""What an OpenAPI 3 document says about its operations and credentials."""

import re
from collections.abc import Iterator
from typing import Any, get_args

import msgspec

from agentcron.core.integrations.documents import (
    MAX_DOCUMENT_BYTES,
    References,
    read_tree,
    unusable,
)
from agentcron.core.integrations.model import (
    Description,
    Location,
    Operation,
    Parameter,
    Scheme,
    ValueType,
)
from agentcron.core.integrations.parameters import (
    CONTROL_CHARACTER,
    PLACEHOLDER,
    as_text,
    is_settable_header,
)

MAX_OPERATIONS = 2000
MAX_PARAMETERS = 200
MAX_PARAMETERS_IN_ALL = 20_000
MAX_NAME_CHARS = 200
_MAX_PATH_CHARS = 1000
_MAX_CHOICES = 200
_MAX_SCHEMES = 50

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def describe(raw: bytes) -> Description:
    root = read_tree(raw)
    if not isinstance(root, dict) or not re.match(r"3(\.|$)", _line(root.get("openapi"))):
        raise unusable(
            "This is not an OpenAPI 3 document: it needs `openapi: 3.x` at the top level. Convert "
            "a Swagger 2 document first."
        )
    references = References(root)
    operations: dict[str, Operation] = {}
    size_bytes = 0
    for operation in _operations(root, references):
        if operations.setdefault(operation.id, operation) is not operation:
            raise unusable(f"Two operations have the operationId {operation.id!r}. Rename one.")
        size_bytes += len(msgspec.json.encode(operation))
        if len(operations) > MAX_OPERATIONS or size_bytes > MAX_DOCUMENT_BYTES:
            raise unusable(
                f"The document has over {MAX_OPERATIONS:,} operations, or is too large with its "
                "references written out. Remove the paths that no agent needs."
            )
    if not operations:
        raise unusable("The document has no operation under `paths`.")
    info = references.follow(root.get("info"))
    return Description(
        title=_line(info.get("title")),
        version=_line(info.get("version")),
        server_url=_server_url(references, _items(root.get("servers"))),
        schemes=_schemes(references, references.follow(root.get("components"))),
        operations=list(operations.values()),
    )


def _operations(root: dict[str, Any], references: References) -> Iterator[Operation]:
    needed_by_default, parameter_count = _needs_credential(root.get("security")), 0
    for path, item in references.follow(root.get("paths")).items():
        if str(path).startswith("x-"):
            continue
        item = references.follow(item)
        for method in (method for method in _METHODS if isinstance(item.get(method), dict)):
            fields, route = item[method], f"{method.upper()} {_checked_path(str(path))}"
            declared = _items(item.get("parameters")) + _items(fields.get("parameters"))
            parameter_count += len(declared)
            if len(declared) > MAX_PARAMETERS or parameter_count > MAX_PARAMETERS_IN_ALL:
                raise unusable(
                    f"{route} has over {MAX_PARAMETERS} parameters, or takes the document past "
                    f"{MAX_PARAMETERS_IN_ALL:,}."
                )
            security = fields.get("security")
            yield Operation(
                id=_line(fields.get("operationId")) or _line(route),
                method=method.upper(),
                path=path.partition("#")[0],
                summary=_line(fields.get("summary")),
                parameters=_parameters(references, path, declared),
                needs_credential=(
                    needed_by_default if security is None else _needs_credential(security)
                ),
            )


def _checked_path(path: str) -> str:
    is_plain = path.startswith("/") and path.isprintable() and len(path) <= _MAX_PATH_CHARS
    if not is_plain or {".", ".."} & set(path.split("/")):
        raise unusable(
            f"The path {path[:200]!r} must start with /, have no . or .. step, and be at most "
            f"{_MAX_PATH_CHARS} printable characters."
        )
    return path


def _parameters(references: References, path: str, declared: list[Any]) -> list[Parameter]:
    """Of two with one name and place, the later wins. Any placeholder is at least text."""
    in_path = PLACEHOLDER.findall(path.partition("#")[0])
    found = {("path", name): (name, {"in": "path"}) for name in in_path}
    for fields in map(references.follow, declared):
        name, location = _line(fields.get("name")), fields.get("in")
        if not name or location not in get_args(Location):
            raise unusable(
                f"The parameter {name!r} of {path} needs a `name`, and `in` as one of "
                f"{', '.join(get_args(Location))}."
            )
        if location == "header" and is_settable_header(name):
            found["header", name.lower()] = name, fields
        elif location in ("query", "cookie") or (location == "path" and name in in_path):
            found[location, name] = name, fields
    return [_parameter(references, name, fields) for name, fields in found.values()]


def _parameter(references: References, name: str, fields: dict[str, Any]) -> Parameter:
    schema = _schema(references, fields.get("schema"))
    is_list = _type_of(schema) == "array"
    schema = _schema(references, schema.get("items")) if is_list else schema
    style = _line(fields.get("style")) or "form"
    repeats = fields["in"] == "query" and _is_true(fields.get("explode", style == "form"))
    choices, kind = _items(schema.get("enum")), _type_of(schema)
    return Parameter(
        name=name,
        location=fields["in"],
        type=kind if kind in get_args(ValueType) else "string",
        required=fields["in"] == "path" or _is_true(fields.get("required")),
        is_list=is_list,
        separator=_SEPARATORS.get(style, ",") if is_list and not repeats else None,
        choices=_choices(choices) if len(choices) <= _MAX_CHOICES else [],
    )


def _schema(references: References, node: Any) -> dict[str, Any]:
    """Generators wrap a schema to make it optional, or to give a $ref a description."""
    schema = references.follow(node)
    wrapped = _items(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
    others = [each for each in wrapped[:3] if each not in ({"type": "null"}, {"type": None})]
    return references.follow(others[0]) if len(others) == 1 and "type" not in schema else schema


def _choices(values: list[Any]) -> list[str]:
    """None at all, rather than some, if any is too unwieldy to keep."""
    values = [value for value in values if value is not None]
    if all(_is_short(value) for value in values):
        return [as_text(value) for value in values]
    return []


def _is_short(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_NAME_CHARS
    return isinstance(value, int) and value.bit_length() <= 64


def _is_true(value: Any) -> bool:
    return _line(value).lower() in ("true", "yes")


def _type_of(schema: dict[str, Any]) -> Any:
    """OpenAPI 3.1 may give a list, to allow null as well."""
    declared = schema.get("type")
    kinds = [kind for kind in _items(declared)[:3] if kind not in ("null", None)]
    return kinds[0] if len(kinds) == 1 else declared


def _needs_credential(security: Any) -> bool:
    """An empty alternative means that none is needed."""
    return bool(_items(security)) and all(_items(security)[:_MAX_SCHEMES])


def _schemes(references: References, components: dict[str, Any]) -> list[Scheme]:
    schemes = []
    for declared in [*references.follow(components.get("securitySchemes")).values()][:_MAX_SCHEMES]:
        fields = references.follow(declared)
        kind, name = fields.get("type"), _line(fields.get("name"))
        http_scheme = _line(fields.get("scheme")).lower() if kind == "http" else None
        if kind in ("oauth2", "openIdConnect") or http_scheme == "bearer":
            schemes.append(Scheme(type="bearer"))
        elif http_scheme == "basic":
            schemes.append(Scheme(type="basic"))
        elif kind == "apiKey" and fields.get("in") == "header" and name:
            schemes.append(Scheme(type="header", header=name))
    return [scheme for index, scheme in enumerate(schemes) if scheme not in schemes[:index]]


def _server_url(references: References, servers: list[Any]) -> str:
    server = references.follow(servers[0]) if servers else {}
    variables = references.follow(server.get("variables"))

    def default(placeholder: re.Match[str]) -> str:
        variable = references.follow(variables.get(placeholder[1]))
        return _line(variable.get("default")) or placeholder[0]

    return PLACEHOLDER.sub(default, _line(server.get("url"), _MAX_PATH_CHARS))


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _line(value: Any, most_chars: int = MAX_NAME_CHARS) -> str:
    if isinstance(value, float):
        return repr(value)
    text = as_text(value)[:most_chars] if isinstance(value, str) or _is_short(value) else ""
    return " ".join(CONTROL_CHARACTER.sub(" ", text).split())
