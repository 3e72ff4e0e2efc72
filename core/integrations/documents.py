"""The bytes of an uploaded document as a tree, within limits, and the references inside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import yaml

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.json_text import MAX_NESTING
from agentcron.core.integrations.parameters import CONTROL_CHARACTER, as_text

MAX_DOCUMENT_BYTES = 2 * 1024 * 1024
MAX_YAML_VALUES = 500_000
MAX_REFERENCE_HOPS = 16
MAX_NAME_CHARS = 200

_BYTE_ORDER_MARKS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"
# YAML 1.2, which OpenAPI asks for: `no` and dates are text. Numbers stay as written.
_KEYWORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_NUMERAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Numeral(str):
    """A number in YAML, as it was written: `1.10` may be a version."""


class Unreadable(Refusal):
    """A part of the document cannot be used. If an operation has it, only that one is left out."""

    def __init__(self, message: str) -> None:
        super().__init__("invalid_request", message, field="document")


def unusable(message: str) -> Refusal:
    return invalid("document", message)


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def one_line(value: Any, most_chars: int = MAX_NAME_CHARS) -> str:
    """A scalar as a short line of text. Anything else reads as blank."""
    text = as_text(value)[:most_chars] if isinstance(value, str | int | float) else ""
    return " ".join(CONTROL_CHARACTER.sub(" ", text).split())


def read_tree(raw: bytes) -> Any:
    if len(raw) > MAX_DOCUMENT_BYTES:
        raise unusable(
            f"The document is over {MAX_DOCUMENT_BYTES // 2**20} MB. Remove the paths that no "
            "agent needs."
        )
    if raw.lstrip(_BYTE_ORDER_MARKS_AND_SPACE).startswith(b"{"):
        try:
            return json_text.decode(raw)
        except Refusal as refusal:
            raise unusable(refusal.message.replace("The body", "The document")) from None
    try:
        return _read_yaml(raw)
    except yaml.MarkedYAMLError as error:
        line = _line_of(error.problem_mark)
        raise unusable(
            f"The document is not YAML: {error.problem} at line {line}. Look there for a tab, a "
            "missing quote, or text that was pasted around the document."
        ) from None
    except yaml.YAMLError:
        raise unusable("The document is not UTF-8 text. Save it as UTF-8.") from None


@dataclass
class _Node:
    value: Any
    anchor: str | None = None
    size: int = 1
    """How many values it would hold with every alias written out."""
    depth: int = 0
    is_mapping: bool = False


def _read_yaml(raw: bytes) -> Any:
    """From events, because a loader would nest and merge without limit before we could look."""
    open_nodes, anchored, total_size = [_Node([])], dict[str | None, _Node](), 0
    for event in yaml.parse(raw, yaml.CBaseLoader):
        node, line = None, _line_of(event.start_mark)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(event.value if event.style else _unquoted(event.value), event.anchor)
            total_size += 1
        elif isinstance(event, yaml.AliasEvent):
            if (node := anchored.get(event.anchor)) is None:
                raise unusable(f"The alias at line {line} has no finished anchor before it.")
            total_size += node.size
        elif isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            open_nodes.append(_Node([], event.anchor, depth=1, is_mapping=is_mapping))
            total_size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            node.value = _mapping(node.value, line) if node.is_mapping else node.value
        if total_size > MAX_YAML_VALUES:
            raise unusable(
                f"With its aliases written out, the document has over {MAX_YAML_VALUES:,} values."
            )
        if len(open_nodes) - 1 + (node.depth if node else 0) > MAX_NESTING:
            raise unusable(f"The document nests deeper than {MAX_NESTING} levels at line {line}.")
        if node:
            anchored[node.anchor], parent = node, open_nodes[-1]
            parent.value.append(node.value)
            parent.size += node.size
            parent.depth = max(parent.depth, node.depth + 1)
    documents = [document for document in open_nodes[0].value if document is not None]
    if len(documents) != 1:
        raise unusable(f"The file holds {len(documents)} documents. Upload one.")
    return documents[0]


def _unquoted(text: str) -> Any:
    return Numeral(text) if _NUMERAL.fullmatch(text) else _KEYWORDS.get(text, text)


def _line_of(mark: Any) -> int:
    return int(mark.line) + 1


def _mapping(keys_and_values: list[Any], end_line: int) -> dict[Any, Any]:
    own: dict[Any, Any] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if isinstance(key, dict | list):
            raise unusable(f"A key before line {end_line} is not text. Put it in quotes.")
        if key in own:
            raise unusable(f"The key {str(key)[:80]!r} appears twice before line {end_line}.")
        own[key] = value
    merged = own.pop("<<", [])
    for source in merged if isinstance(merged, list) else [merged]:
        for key, value in source.items() if isinstance(source, dict) else ():
            own.setdefault(key, value)
    return own


class References:
    """Only what is asked for is followed, so a schema may well contain itself."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._targets: dict[str, Any] = {}

    def follow(self, node: Any) -> dict[str, Any]:
        """The object that `node` is or refers to. Anything else reads as an empty one."""
        for _ in range(MAX_REFERENCE_HOPS + 1):
            if not isinstance(node, dict):
                return {}
            if "$ref" not in node:
                return node
            reference = node["$ref"]
            node = self.target(reference)
        raise Unreadable(
            f"The $ref {reference[:200]!r} leads in a circle, or through more than "
            f"{MAX_REFERENCE_HOPS} others."
        )

    def target(self, reference: Any) -> Any:
        """What one `$ref` points to, which may be another."""
        if not isinstance(reference, str):
            raise Unreadable('A $ref is not text. In YAML, quote it: $ref: "#/components/…".')
        if reference not in self._targets:
            self._targets[reference] = self._look_up(reference)
        return self._targets[reference]

    def _look_up(self, reference: str) -> Any:
        shown = f"The $ref {reference[:200]!r}"
        if reference.startswith("#/"):
            node: Any = self._root
            for step in unquote(reference[2:]).split("/"):
                try:
                    key = step.replace("~1", "/").replace("~0", "~")
                    node = node[int(key)] if isinstance(node, list) else node[key]
                except (LookupError, TypeError, ValueError):
                    raise Unreadable(f"{shown} points to nothing.") from None
            return node
        named = self._named.get(reference, {})
        if len(named) == 1:
            return next(iter(named.values()))
        if named or reference.startswith("#"):
            raise Unreadable(f"{shown} points to {'several schemas' if named else 'nothing'}.")
        raise Unreadable(
            f"{shown} points outside the document, and is not followed. Bundle the description "
            "into one file."
        )

    @cached_property
    def _named(self) -> dict[str, dict[int, Any]]:
        """The schemas that have an `$anchor` or an `$id`. A YAML alias is the same one again."""
        named: dict[str, dict[int, Any]] = {}
        for node in _objects(self._root):
            for keyword, prefix in ("$anchor", "#"), ("$dynamicAnchor", "#"), ("$id", ""):
                if isinstance(name := node.get(keyword), str):
                    named.setdefault(prefix + name, {})[id(node)] = node
        return named


def _objects(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else items(node):
        yield from _objects(child)
