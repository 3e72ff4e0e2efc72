"""Fills placeholders such as `{{prompt}}` into a declared target's command or request.

There is no logic, and one pass. Each value goes into something that is already parsed (one
argument, one header, one JSON string, one part of a URL), so it stays text whatever it holds.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid, near_miss

NAMES = ("prompt", "payload", "job", "delivery_id", "scheduled_at", "session", "change", "result")

Values = Callable[[str], str]
"""The text for a placeholder's name."""

_IN_BRACES = re.compile(r"\{\{([^{}]*)\}\}")
# Plain words, so that a mistyped name is refused, or one of our names with logic after it.
_NAME_SHAPE = re.compile(rf"[^\W\d][\w-]*([. ][\w-]+)*|({'|'.join(NAMES)})\b.*", re.DOTALL)
_GO_KEYWORDS = ("end", "else", "break", "continue", "println")
_MAX_ARGUMENT_BYTES = 128 * 1024
"""Linux's limit."""
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def names_in(template: str) -> list[str]:
    return list(filter(None, map(_name, _IN_BRACES.finditer(template))))


def _name(in_braces: re.Match[str]) -> str | None:
    """None for another program's template, such as the `{{.Names}}` of `docker ps --format`."""
    text = in_braces[1].strip()
    return text if _NAME_SHAPE.fullmatch(text) and text not in _GO_KEYWORDS else None


def check_names(template: str, field: str, known: Collection[str] = NAMES) -> None:
    for name in names_in(template):
        if name not in known and not name.startswith("payload."):
            advice = near_miss(name, known) or f" The names are {', '.join(known)}."
            raise invalid(field, f"{field} has the unknown name {name[:40]!r}.{advice}")


def fill(template: str, values: Values, escape: Callable[[str], str] = str) -> str:
    def filled(match: re.Match[str]) -> str:
        return escape(values(name)) if (name := _name(match)) else match[0]

    return _IN_BRACES.sub(filled, template)


def fill_argv(templates: Sequence[str], values: Values) -> list[str]:
    """A command's arguments. One that a value would turn into a flag gets a space in front."""
    argv: list[str] = []
    for position, template in enumerate(templates):
        argument = fill(template, values)
        if "\0" in argument:
            raise _unfit("An argument cannot hold a NUL character. Pass it on standard input.")
        if len(argument.encode(errors="replace")) >= _MAX_ARGUMENT_BYTES:
            raise _unfit("An argument holds less than 128 KB. Pass it on standard input.")
        is_new_flag = argument.startswith("-") and not template.startswith("-")
        argv.append(
            f" {argument}" if is_new_flag and "--" not in templates[:position] else argument
        )
    return argv


def fill_header(template: str, values: Values) -> str:
    if _CONTROL.search(value := fill(template, values)):
        raise _unfit("A header cannot hold a line break. Put that value in the body.")
    return value


def fill_url(template: str, values: Values) -> str:
    url = fill(template, values, percent_encoded)
    if {".", ".."} & set(url.partition("?")[0].split("/")):
        raise _unfit("A part of the URL's path would be . or .., which leads elsewhere.")
    return url


def fill_json(template: str, values: Values) -> str:
    """Fill the strings of a JSON document, but not its keys."""

    def filled(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: filled(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(filled, node))
        return fill(node, values) if isinstance(node, str) else node

    return json_text.compact(filled(json_text.decode(template.encode())))


def percent_encoded(text: str) -> str:
    return quote(text, safe="")


def payload_text(payload_json: str, name: str) -> str:
    """What `payload` or `payload.a.b` stands for: a string as it is, and anything else as JSON."""
    value = json_text.decode(payload_json.encode())
    for step in name.split(".")[1:]:
        if isinstance(value, list) and step.isdecimal():
            value = dict(enumerate(value)).get(int(step), msgspec.UNSET)
        else:
            value = value.get(step, msgspec.UNSET) if isinstance(value, dict) else msgspec.UNSET
        if value is msgspec.UNSET:
            raise _unfit(f"The target needs {name}, and the job's payload has none.")
    return value if isinstance(value, str) else json_text.compact(value)


def _unfit(message: str) -> Refusal:
    return Refusal("value_does_not_fit", message)
