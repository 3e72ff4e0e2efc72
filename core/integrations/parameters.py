"""Fitting values to an operation, and encoding them so that they stay text."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any
from urllib.parse import quote, unquote

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.integrations.integration import Form, Operation, Parameter, ValueType
from agentcron.core.wire.urls import MAX_URL_CHARS

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
MAX_VALUE_CHARS = 1000

_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")
_OUR_HEADERS = re.compile(
    "accept|accept-encoding|authorization|connection|content-.*|cookie|expect|host|if-.*"
    "|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|user-agent",
    re.IGNORECASE,
)
_SPELLINGS = {
    "integer": (re.compile(r"-?[0-9]+"), "a whole number"),
    "number": (re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"), "a number"),
    "boolean": (re.compile("true|false"), "true or false"),
}


def is_settable_header(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name)) and not _OUR_HEADERS.fullmatch(name)


def as_text(value: str | float) -> str:
    return value if isinstance(value, str) else json_text.compact(value)


def is_among(text: str, choices: Collection[str], kind: ValueType | None) -> bool:
    """Numbers are compared by value, so 0.5 is 0.50."""
    if kind in ("integer", "number"):
        return _number(text) in map(_number, choices)
    return text in choices


def encode(
    base_url: str, operation: Operation, values: Mapping[str, Any]
) -> tuple[str, dict[str, str]]:
    """The URL and the headers. A null is a value left out."""
    names = [parameter.name for parameter in operation.parameters]
    for name in values:
        if name not in names:
            raise _unfit(name[:100], f"is no parameter of {operation.id}.{near_miss(name, names)}")
    in_path, query, headers = {}, list[str](), {}
    for parameter in operation.parameters:
        name, texts = parameter.name, _texts(parameter, values.get(parameter.name))
        if not texts:
            continue
        if parameter.location == "header":
            headers[name] = ",".join(texts).strip()
            continue
        encoded = [quote(text, safe="") for text in texts]
        if parameter.separator:
            encoded = [quote(parameter.separator, safe=",").join(encoded)]
        if parameter.location == "path":
            in_path[name] = _in_path(parameter, encoded)
        else:
            query += (f"{quote(name, safe='')}={text}" for text in encoded)
    path = PLACEHOLDER.sub(lambda placeholder: in_path[placeholder[1]], operation.path)
    # Many servers and proxies decode a path before they resolve its steps.
    if {".", ".."} & set(re.split(r"[/\\]", unquote(path.partition("?")[0]))):
        raise invalid(
            "parameters", "A path parameter cannot hold a . or .. step, which names another path."
        )
    url = base_url + quote(path, safe="%/?:@!$&'()*+,;=")
    if query:
        url += ("&" if "?" in path else "?") + "&".join(query)
    if len(url) > MAX_URL_CHARS:
        raise invalid(
            "parameters", f"The parameters make a URL of over {MAX_URL_CHARS} characters."
        )
    return url, headers


def _in_path(parameter: Parameter, encoded: list[str]) -> str:
    name = quote(parameter.name, safe="")
    prefix = {"simple": "", "label": ".", "matrix": f";{name}="}[parameter.path_style]
    return "".join(prefix + text for text in encoded)


def _texts(parameter: Parameter, value: Any) -> list[str]:
    name = parameter.name
    if value is None or value == []:
        if parameter.required:
            raise _unfit(name, "is required.")
        return []
    forms = [form for form in parameter.forms if form.type != "object"]
    if parameter.location == "cookie" or not forms:
        raise _unfit(name, "is a cookie or an object, which cannot be sent.")
    list_forms = [form for form in forms if form.is_list]
    if list_forms and isinstance(value, list):
        texts = [_text(parameter, list_forms, item) for item in value]
    else:
        texts = [_text(parameter, forms, value)]
    if len(",".join(texts)) > MAX_VALUE_CHARS:
        raise _unfit(name, f"must be at most {MAX_VALUE_CHARS} characters.")
    return texts


def _text(parameter: Parameter, forms: list[Form], value: Any) -> str:
    name = parameter.name
    if not isinstance(value, str | int | float):
        raise _unfit(name, "must be a string, a number, true or false.")
    text = as_text(value)
    wanted = [_wanted(form, text) for form in forms]
    if all(wanted):
        hint = near_miss(text, [choice for form in forms for choice in form.choices])
        raise _unfit(name, f"must be {', or '.join(dict.fromkeys(wanted))}.{hint}")
    if parameter.location == "path" and not text:
        raise _unfit(name, "cannot be empty, as it is part of the path.")
    if parameter.location == "header" and CONTROL_CHARACTER.search(text):
        raise _unfit(name, "is a header, so it cannot hold a line break or control character.")
    return text


def _wanted(form: Form, text: str) -> str:
    """What the text would have to be, or nothing if it has the form."""
    if (spelling := _SPELLINGS.get(form.type)) and not spelling[0].fullmatch(text):
        return spelling[1]
    if form.choices and not is_among(text, form.choices, form.type):
        return "one of: " + ", ".join(form.choices[:10]) + (", …" if form.choices[10:] else "")
    return ""


def _number(text: str) -> Decimal | str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def _unfit(name: str, complaint: str) -> Refusal:
    return invalid(f"parameters.{name}", f"parameters.{name} {complaint}")
