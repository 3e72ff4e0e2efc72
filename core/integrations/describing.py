"""What an OpenAPI 3 document says about its operations and credentials."""

import re
from collections.abc import Iterator
from typing import Any, get_args

import msgspec

from agentcron.core.integrations.documents import (
    MAX_DOCUMENT_BYTES,
    References,
    Unreadable,
    items,
    one_line,
    read_tree,
    unusable,
)
from agentcron.core.integrations.integration import (
    Description,
    Form,
    LeftOut,
    Location,
    Operation,
    Parameter,
    PathStyle,
    ValueType,
)
from agentcron.core.integrations.parameters import (
    PLACEHOLDER,
    is_settable_header,
)
from agentcron.core.integrations.security import Security
from agentcron.core.integrations.value_schemas import ValueSchemas

MAX_OPERATIONS = 2000
MAX_PARAMETERS = 200
MAX_PARAMETERS_IN_ALL = 20_000
_MAX_PATH_CHARS = 1000

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_PATH_STYLES: dict[str, PathStyle] = {"label": "label", "matrix": "matrix"}


def describe(raw: bytes) -> Description:
    root = read_tree(raw)
    if not isinstance(root, dict) or not re.match(r"3(\.|$)", one_line(root.get("openapi"))):
        raise unusable(
            "This is not an OpenAPI 3 document: it needs `openapi: 3.x` at the top level. Convert "
            "a Swagger 2 document first."
        )
    references = References(root)
    security = Security(references, references.follow(root.get("components")))
    operations: dict[str, Operation] = {}
    left_out: list[LeftOut] = []
    size_bytes = 0
    for operation in _operations(root, references, security):
        if isinstance(operation, LeftOut):
            left_out.append(operation)
        elif operations.setdefault(operation.id, operation) is not operation:
            raise unusable(f"Two operations have the operationId {operation.id!r}. Rename one.")
        size_bytes += len(msgspec.json.encode(operation))
        if len(operations) + len(left_out) > MAX_OPERATIONS or size_bytes > MAX_DOCUMENT_BYTES:
            raise unusable(
                f"The document has over {MAX_OPERATIONS:,} operations, or is too large with its "
                "references written out. Remove the paths that no agent needs."
            )
    if left_out and not operations:
        first = left_out[0]
        raise unusable(f"None of its operations can be called. {first.route}: {first.reason}")
    if not operations:
        raise unusable("The document has no operation under `paths`.")
    info = references.follow(root.get("info"))
    return Description(
        title=one_line(info.get("title")),
        version=one_line(info.get("version")),
        server_url=_server_url(references, items(root.get("servers"))),
        schemes=security.schemes,
        operations=list(operations.values()),
        left_out=left_out,
    )


def _operations(
    root: dict[str, Any], references: References, security: Security
) -> Iterator[Operation | LeftOut]:
    schemas, parameter_count = ValueSchemas(references), 0
    for path, item in references.follow(root.get("paths")).items():
        if str(path).startswith("x-"):
            continue
        item = references.follow(item)
        for method in (method for method in _METHODS if isinstance(item.get(method), dict)):
            fields, route = item[method], f"{method.upper()} {_checked_path(str(path))}"
            declared = items(item.get("parameters")) + items(fields.get("parameters"))
            parameter_count += len(declared)
            if len(declared) > MAX_PARAMETERS or parameter_count > MAX_PARAMETERS_IN_ALL:
                raise unusable(
                    f"{route} has over {MAX_PARAMETERS} parameters, or takes the document past "
                    f"{MAX_PARAMETERS_IN_ALL:,}."
                )
            own = fields.get("security")
            try:
                requirement = security.requirement(root.get("security") if own is None else own)
                parameters = _parameters(references, schemas, path, declared)
            except Unreadable as problem:
                yield LeftOut(route=route, reason=problem.message)
                continue
            yield Operation(
                id=one_line(fields.get("operationId")) or one_line(route),
                method=method.upper(),
                path=path.partition("#")[0],
                summary=one_line(fields.get("summary")),
                parameters=parameters,
                needs_credential=requirement.needs_credential,
                only_schemes=requirement.only_schemes,
            )


def _checked_path(path: str) -> str:
    is_plain = path.startswith("/") and path.isprintable() and len(path) <= _MAX_PATH_CHARS
    if not is_plain or {".", ".."} & set(path.split("/")):
        raise unusable(
            f"The path {path[:200]!r} must start with /, have no . or .. step, and be at most "
            f"{_MAX_PATH_CHARS} printable characters."
        )
    return path


def _parameters(
    references: References, schemas: ValueSchemas, path: str, declared: list[Any]
) -> list[Parameter]:
    """Of two with one name and place, the later wins. Any placeholder is at least text."""
    in_path = PLACEHOLDER.findall(path.partition("#")[0])
    found = {("path", name): (name, {"in": "path"}) for name in in_path}
    for fields in map(references.follow, declared):
        name, location = one_line(fields.get("name")), fields.get("in")
        if location == "querystring":
            raise Unreadable(
                f"Its parameter {name!r} is a whole query string (`in: querystring`), which "
                "cannot be sent."
            )
        if not name or location not in get_args(Location):
            raise Unreadable(
                f"The parameter {name!r} of {path} needs a `name`, and `in` as one of "
                f"{', '.join(get_args(Location))}."
            )
        if location == "header" and is_settable_header(name):
            found["header", name.lower()] = name, fields
        elif location in ("query", "cookie") or (location == "path" and name in in_path):
            found[location, name] = name, fields
    return [_parameter(schemas, name, fields) for name, fields in found.values()]


def _parameter(schemas: ValueSchemas, name: str, fields: dict[str, Any]) -> Parameter:
    forms = schemas.forms(fields.get("schema"), name)
    whole, location = _summed_up(forms), fields["in"]
    style = one_line(fields.get("style")) or "form"
    path_style = _PATH_STYLES.get(style, "simple") if location == "path" else "simple"
    explodes = _is_true(fields.get("explode", style == "form"))
    repeats = explodes and (location == "query" or path_style != "simple")
    return Parameter(
        name=name,
        location=location,
        type=whole.type,
        required=location == "path" or _is_true(fields.get("required")),
        is_list=whole.is_list,
        separator=_SEPARATORS.get(style, ",") if whole.is_list and not repeats else None,
        choices=whole.choices,
        path_style=path_style,
        alternatives=[] if whole in forms else forms,
    )


def _summed_up(forms: list[Form]) -> Form:
    """The narrowest single form that allows all that can be sent."""
    forms = [form for form in forms if form.type != "object"] or forms
    types = {form.type for form in forms}
    mixed: ValueType = "number" if types == {"integer", "number"} else "string"
    choices = dict.fromkeys(choice for form in forms for choice in form.choices)
    return Form(
        type=forms[0].type if len(types) == 1 else mixed,
        choices=list(choices) if all(form.choices for form in forms) else [],
        is_list=any(form.is_list for form in forms),
    )


def _is_true(value: Any) -> bool:
    return one_line(value).lower() in ("true", "yes")


def _server_url(references: References, servers: list[Any]) -> str:
    server = references.follow(servers[0]) if servers else {}
    variables = references.follow(server.get("variables"))

    def default(placeholder: re.Match[str]) -> str:
        variable = references.follow(variables.get(placeholder[1]))
        return one_line(variable.get("default")) or placeholder[0]

    return PLACEHOLDER.sub(default, one_line(server.get("url"), _MAX_PATH_CHARS))
